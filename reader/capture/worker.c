#include "capture/worker.h"

#include <pthread.h>

#include "base/containers.h"
#include "capture/decode.h"
#include "capture/dump.h"
#include "capture/heap.h"
#include "capture/labels.h"
#include "capture/perf.h"
#include "capture/sink.h"
#include "capture/space.h"
#include "capture/watch.h"
#include "launch/clocks.h"
#include "pyshim/time.h"

/* With the drain's sleep, this bounds what a killed reader loses to under a second. */
#define FLUSH_INTERVAL_NS (350 * TIME_MS)
/* A flush waits this long for the end of a pass, which wakes the worker anyway. */
#define FLUSH_DELAY_MAX_NS (100 * TIME_MS)
#define BACKLOG_BYTES_MAX (256U << 20)

/* A thread can be interrupted in a sample while others unload libraries. */
#define SPACES_KEPT 8

struct worker {
    pthread_t thread;
    struct queue jobs;
    atomic_size_t backlog_bytes;
    bool is_in_pass; /* the drain's */
    int root_pid;
    struct recording recording;
    struct sink sink;
};

struct job *worker_job(enum job_kind kind, struct peer *peer, size_t size)
{
    struct job *job = xmalloc(sizeof *job + size);
    *job = (struct job){.kind = kind, .peer = peer, .size = size};
    return job;
}

void worker_give(struct worker *worker, struct job *job)
{
    atomic_fetch_add(&worker->backlog_bytes, sizeof *job + job->size);
    worker->is_in_pass = job->kind != JOB_PASS;
    queue_put(&worker->jobs, &job->item);
}

void worker_end_pass(struct worker *worker)
{
    if (worker->is_in_pass)
        worker_give(worker, worker_job(JOB_PASS, NULL, 0));
}

void worker_note(struct worker *worker, const char *text)
{
    struct job *job = worker_job(JOB_NOTE, NULL, strlen(text) + 1);
    memcpy(job->bytes, text, job->size);
    worker_give(worker, job);
}

bool worker_is_behind(const struct worker *worker)
{
    return atomic_load(&worker->backlog_bytes) > BACKLOG_BYTES_MAX;
}

static void let_exit(struct worker *worker, const struct job *job)
{
    image_name_threads(job->peer->image);
    sink_flush(&worker->sink, &worker->recording);
    sink_set_running(&worker->sink, !job->is_last);
    peer_release(job->peer, worker->sink.failure.text);
    namer_exchange(worker->recording.namer, worker->recording.profile, false);
}

static void end_image(struct worker *worker, const struct job *job)
{
    struct peer *peer = job->peer;
    if (peer->pid == worker->root_pid && peer->is_dead &&
        atomic_load(&peer->shared->state) == SHARED_RUNNING)
        profile_note(worker->recording.profile,
                     "the program was killed or crashed; its samples up to then are here");
    space_forget(peer->image, 0);
    image_end(peer->image);
    if (!job->is_last)
        peer_free(peer);
}

static void finish(struct worker *worker, const struct job *job)
{
    struct profile *profile = worker->recording.profile;
    struct error note;
    if (perf_refusal()) {
        error_set(&note, "perf events are refused here (%s), so the CPU timer took the samples",
                  strerror(perf_refusal()));
        profile_note(profile, note.text);
    }
    if (!worker->recording.times_kernel)
        profile_note(profile, CLOCKS_KERNEL_UNTIMED);
    if (!job->is_last)
        profile_note(profile, "the reader was told to stop while the program still ran");
    sink_close(&worker->sink, &worker->recording, job->is_last);
    if (job->peer) {
        peer_release(job->peer, worker->sink.failure.text);
        peer_free(job->peer);
    }
}

static void do_job(struct worker *worker, const struct job *job)
{
    switch (job->kind) {
    case JOB_START:
        job->peer->image = image_new(&worker->recording, job->peer);
        sink_set_running(&worker->sink, true);
        break;
    case JOB_RECORDS:
        decode_records(job->peer->image, job->slot, job->bytes, job->size);
        break;
    case JOB_TOTALS:
        image_add_totals(job->peer->image, &job->totals);
        heap_settle(job->peer->image, job->pass_ns, job->is_last);
        (job->is_last ? watch_end : watch_pass)(job->peer->image, job->totals.time_ns);
        if (!job->is_last)
            space_publish(job->peer->image);
        space_forget(job->peer->image, SPACES_KEPT);
        break;
    case JOB_PASS:
        break;
    case JOB_EXITING:
        let_exit(worker, job);
        break;
    case JOB_END:
        end_image(worker, job);
        break;
    case JOB_MARK:
        labels_mark(job->peer->image, (const char *)job->bytes);
        break;
    case JOB_DUMP:
        dump_answer(job->peer->image, job->all_frames, job->connection);
        break;
    case JOB_NOTE:
        profile_note(worker->recording.profile, (const char *)job->bytes);
        break;
    case JOB_FINISH:
        finish(worker, job);
        break;
    }
}

static void *run(void *argument)
{
    struct worker *worker = argument;
    uint64_t flush_ns = time_now_ns(CLOCK_MONOTONIC) + FLUSH_INTERVAL_NS;
    for (bool has_more = false;;) {
        struct job *job =
            queue_take(&worker->jobs, has_more ? flush_ns + FLUSH_DELAY_MAX_NS : QUEUE_FOREVER);
        uint64_t now_ns = time_now_ns(CLOCK_MONOTONIC);
        bool ends_pass = job && job->kind == JOB_PASS;
        if (job) {
            bool is_final = job->kind == JOB_FINISH;
            do_job(worker, job);
            atomic_fetch_sub(&worker->backlog_bytes, sizeof *job + job->size);
            free(job);
            if (is_final)
                return NULL;
            has_more = true;
        }
        if (now_ns >= flush_ns + (ends_pass ? 0 : FLUSH_DELAY_MAX_NS)) {
            recording_set_clock(&worker->recording);
            has_more = sink_advance(&worker->sink, &worker->recording);
            flush_ns = now_ns + FLUSH_INTERVAL_NS;
        }
    }
}

struct worker *worker_start(const struct settings *settings, int output_fd, int root_pid)
{
    struct worker *worker = xcalloc(1, sizeof *worker);
    worker->root_pid = root_pid;
    queue_init(&worker->jobs);
    recording_init(&worker->recording, !settings->no_source);
    sink_open(&worker->sink, output_fd, settings);
    if (pthread_create(&worker->thread, NULL, run, worker) == 0)
        return worker;
    profile_note(worker->recording.profile, "the reader could not start a thread");
    sink_close(&worker->sink, &worker->recording, false);
    recording_clean_up(&worker->recording);
    free(worker);
    return NULL;
}

void worker_join(struct worker *worker)
{
    pthread_join(worker->thread, NULL);
    recording_clean_up(&worker->recording);
    free(worker);
}
