#include "capture/image.h"

#include <stdio.h>
#include <sys/random.h>

#include "base/containers.h"
#include "capture/heap.h"
#include "capture/procfs.h"
#include "capture/remote_python.h"
#include "capture/watch.h"
#include "pyshim/drift.h"

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%"
#define MAIN_THREAD_SERIAL 1

static void quote(FILE *out, const char *word)
{
    if (*word && !word[strspn(word, PLAIN_CHARACTERS)]) {
        fputs(word, out);
        return;
    }
    fputc('\'', out);
    for (; *word; word++) {
        if (*word == '\'')
            fputs("'\\'", out);
        fputc(*word, out);
    }
    fputc('\'', out);
}

static string_id command_of(const struct shared_hello *hello, struct profile *profile)
{
    const char *end =
        hello->text + (hello->text_size < SHARED_TEXT_MAX ? hello->text_size : SHARED_TEXT_MAX);
    const char *first = strchr(strchr(hello->text, '\0') + 1, '\0') + 1;
    char *command = NULL;
    size_t size;
    FILE *out = open_memstream(&command, &size);
    if (!out)
        return 0;
    for (const char *word = first; word < end; word = strchr(word, '\0') + 1) {
        if (word != first)
            fputc(' ', out);
        quote(out, word);
    }
    string_id id = fclose(out) == 0 ? profile_string(profile, command) : 0;
    free(command);
    return id;
}

static string_id python_of(const struct image *image)
{
    uint32_t version = image->python.interpreter.version;
    char micro[8] = "";
    char text[24];
    if (version & 0xffff) /* a library that was loaded late may give only its minor version */
        snprintf(micro, sizeof micro, ".%u", version >> 8 & 255);
    snprintf(text, sizeof text, "%u.%u%s%s", version >> 24, version >> 16 & 255, micro,
             image->python.interpreter.free_threaded ? "t" : "");
    return version ? profile_string(image->recording->profile, text) : 0;
}

struct process *image_process(struct image *image)
{
    struct profile *profile = image->recording->profile;
    if (!image->process_id || image->epoch != profile->epoch) {
        struct process process = image->process;
        process.command = command_of(&image->peer->hello, profile);
        process.folder = profile_string(profile, image->peer->hello.text);
        process.host = profile_string(profile, image->recording->host);
        process.python = python_of(image);
        image->epoch = profile->epoch;
        image->process_id = profile_process(profile, process.key);
        profile->processes[image->process_id] = process;
    }
    profile->processes[image->process_id].changed = true;
    return &profile->processes[image->process_id];
}

struct lane *image_lane(struct image *image, uint32_t slot)
{
    while (arrlenu(image->lanes) <= slot)
        arrput(image->lanes, (struct lane){0});
    struct lane *lane = &image->lanes[slot];
    uint32_t epoch = image->recording->profile->epoch;
    if (lane->epoch != epoch) {
        lane->epoch = epoch;
        lane->thread_id = 0;
        lane->labels_id = 0;
    }
    return lane;
}

static void name_thread(const struct image *image, const struct lane *lane)
{
    struct profile *profile = image->recording->profile;
    char system_name[32];
    const char *name = lane->python_name;
    if (!name && procfs_read(system_name, sizeof system_name, "/proc/%d/task/%d/comm",
                             image->peer->pid, peer_outer_tid(image->peer, lane->thread.tid))) {
        system_name[strlen(system_name) - 1] = '\0';
        name = system_name;
    }
    if (name) {
        profile->threads[lane->thread_id].name = profile_string(profile, name);
        profile->threads[lane->thread_id].changed = true;
    }
}

struct thread *image_thread(struct image *image, struct lane *lane, struct wire_thread thread)
{
    struct profile *profile = image->recording->profile;
    if (thread.serial != lane->thread.serial) {
        free(lane->python_name);
        lane->python_name = NULL;
        arrfree(lane->labels);
        lane->labels_id = 0;
        lane->thread = thread;
        lane->thread_id = 0;
    }
    if (!lane->thread_id) {
        image_process(image);
        lane->thread_id = profile_thread(profile, image->process_id, thread.serial);
        profile->threads[lane->thread_id].tid = (int32_t)thread.tid;
        profile->threads[lane->thread_id].changed = true;
        name_thread(image, lane);
    }
    return &profile->threads[lane->thread_id];
}

void image_name_threads(struct image *image)
{
    for (uint32_t slot = 0; slot < arrlenu(image->lanes); slot++) {
        const struct lane *lane = image_lane(image, slot);
        if (lane->thread_id && !image->recording->profile->threads[lane->thread_id].end_ns)
            name_thread(image, lane);
    }
}

thread_id image_first_thread(struct image *image)
{
    struct profile *profile = image->recording->profile;
    const struct shared_hello *hello = &image->peer->hello;
    image_process(image);
    thread_id id = profile_thread(profile, image->process_id, MAIN_THREAD_SERIAL);
    struct thread *thread = &profile->threads[id];
    thread->tid = hello->pid;
    thread->start_ns = image->process.start_ns;
    thread->changed = true;
    if (!thread->name)
        thread->name = profile_string(profile, lbasename(strchr(hello->text, '\0') + 1));
    return id;
}

bool image_has_time(struct image *image, uint64_t time_ns)
{
    if (time_ns > image->past_ns)
        image->past_ns = time_now_ns(CLOCK_MONOTONIC);
    return time_ns >= image->peer->hello.time_ns && time_ns <= image->past_ns;
}

/* The kernel and the loader ran before the shim could start a clock. */
static void add_start(struct image *image)
{
    struct profile *profile = image->recording->profile;
    const struct peer *peer = image->peer;
    uint64_t cpu_ns = atomic_load(&peer->shared->start_cpu_ns);
    if (!cpu_ns || image->has_start)
        return;
    image->has_start = true;
    /* The greeting's own reading is a moment earlier, and cannot have been scribbled on. */
    if (cpu_ns - peer->hello.cpu_ns > TIME_SECOND)
        cpu_ns = peer->hello.cpu_ns;
    if (peer->starts_paused)
        return;
    image->seen_ns += cpu_ns - peer->cpu_base_ns;
    struct event start = {
        .time_ns = image->process.start_ns,
        .value = (int64_t)((cpu_ns - peer->cpu_base_ns) & INT64_MAX),
        .thread = image_first_thread(image),
        .stack = profile_stack(profile, 0, profile_marker(profile, MARKER_PROCESS_START)),
        .kind = EVENT_USER,
    };
    arrput(profile->events, start);
}

struct image *image_new(struct recording *recording, const struct peer *peer)
{
    struct image *image = xmalloc(sizeof *image);
    int64_t start_ns = recording_time_ns(recording, peer->hello.time_ns);
    *image = (struct image){
        .recording = recording,
        .peer = peer,
        .process = {.pid = peer->pid,
                    .parent_pid = peer->pid == peer->hello.pid ? peer->hello.parent_pid
                                                               : procfs_parent(peer->pid),
                    .rank = peer->hello.rank,
                    .start_ns = start_ns,
                    .period_ns = peer->hello.period_ns},
        .python = {.sources = recording->sources, .folder = peer->hello.text, .root = image->root},
    };
    if (getrandom(&image->process.key, sizeof image->process.key, GRND_NONBLOCK) < 0)
        image->process.key = wire_mix((uint64_t)start_ns, (uint64_t)peer->pid);
    if (!procfs_shares_mounts(peer->pid))
        snprintf(image->root, sizeof image->root, "/proc/%d/root", peer->pid);
    image_first_thread(image);
    image_refresh(image);
    return image;
}

void image_refresh(struct image *image)
{
    const struct shared *shared = image->peer->shared;
    add_start(image);
    /* Before 3.11 the micro version comes a moment after the rest. */
    uint32_t known = image->python.interpreter.version;
    uint32_t version = atomic_load(&shared->interpreter.version);
    if (version != known && (!known || known == (version & ~0xffffU))) {
        memcpy(&image->python.interpreter, &shared->interpreter, sizeof shared->interpreter);
        image_process(image)->python = python_of(image);
    }
}

/* The shim's counts come from memory that the program can write to. */
static void add_total(uint64_t *counter, uint64_t *known, uint64_t total)
{
    if (total > *known) {
        *counter += total - *known;
        *known = total;
    }
}

void image_add_totals(struct image *image, const struct peer_totals *totals)
{
    image_refresh(image);
    uint64_t *counters = image_process(image)->counters;
    add_total(&counters[COUNTER_CPU_NS], &image->totals.cpu_ns, totals->cpu_ns);
    add_total(&counters[COUNTER_LOST], &image->totals.lost, totals->lost);
    add_total(&counters[COUNTER_LOST_NS], &image->totals.lost_ns, totals->lost_ns);
    add_total(&counters[COUNTER_SKIPPED], &image->totals.skipped, totals->skipped);

    char notice[SHARED_NOTICE_MAX] = "";
    memcpy(notice, image->peer->shared->shim_notice, sizeof notice - 1);
    if (*notice && !image->has_noted)
        profile_note(image->recording->profile, notice);
    image->has_noted |= *notice != '\0';
}

static void hand_on_drift(const struct image *image)
{
    int64_t *drift_ns = &image->recording->ended_drift_ns;
    uint64_t period_ns = image->process.period_ns;
    if (image->totals.cpu_ns < (uint64_t)drift_step_ns(period_ns) && !image->totals.lost &&
        image->recording->times_kernel)
        *drift_ns = drift_clamp(
            (int64_t)((uint64_t)*drift_ns + image->totals.cpu_ns - image->seen_ns), period_ns);
}

void image_end(struct image *image)
{
    watch_end(image, time_now_ns(CLOCK_MONOTONIC));
    heap_end(image);
    remote_python_free(image->remote_python);
    image_refresh(image);
    /* A killed process takes its CPU clock with it, and the last reading is a pass old. */
    if (atomic_load(&image->peer->shared->state) == SHARED_RUNNING)
        image_add_totals(image,
                         &(struct peer_totals){.cpu_ns = image->seen_ns + image->totals.lost_ns});
    hand_on_drift(image);
    image_process(image)->end_ns =
        recording_time_ns(image->recording, time_now_ns(CLOCK_MONOTONIC));
    for (struct lane *lane = image->lanes; lane < image->lanes + arrlen(image->lanes); lane++) {
        if (lane->python)
            python_ring_free(lane->python);
        free(lane->python_name);
        free(lane->task_name);
        arrfree(lane->labels);
        stack_forget(&lane->last);
    }
    arrfree(image->lanes);
    if (image->perf_map)
        perf_map_free(image->perf_map);
    if (image->interpreter_file)
        image->interpreter_file->users--;
    free(image);
}
