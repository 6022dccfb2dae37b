#include "capture/control.h"

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/containers.h"
#include "capture/harvest.h"
#include "capture/perf.h"

void control_init(struct control *control, const struct settings *settings, int output_fd)
{
    uint64_t now_ns = time_now_ns(CLOCK_MONOTONIC);
    *control = (struct control){
        .duration_ns = settings->duration_ns,
        .resume_ns = settings->delay_ns ? now_ns + settings->delay_ns : 0,
    };
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", output_fd);
    (void)!readlink(link, control->capture, sizeof control->capture - 1);
}

static void set_paused(struct peer *peer, bool is_paused)
{
    shared_set_paused(peer->shared, is_paused, peer_cpu_ns(peer));
    perf_serve(peer);
}

void control_admit(const struct control *control, struct peer *peer)
{
    if (control->has_ordered)
        set_paused(peer, control->is_paused);
    peer->starts_paused = peer->hello.is_paused || control->is_paused;
    if (peer->starts_paused)
        peer->cpu_base_ns = peer->hello.cpu_ns;
}

static void order(struct control *control, struct peer *const *peers, bool is_paused)
{
    control->has_ordered = true;
    control->is_paused = is_paused;
    control->resume_ns = 0;
    for (size_t i = 0; i < arrlenu(peers); i++)
        set_paused(peers[i], is_paused);
}

uint64_t control_advance(struct control *control, struct peer *const *peers, uint64_t now_ns)
{
    if (control->resume_ns && now_ns >= control->resume_ns)
        order(control, peers, false);
    for (size_t i = 0; control->duration_ns && !control->stop_ns && i < arrlenu(peers); i++)
        if (!atomic_load(&peers[i]->shared->paused))
            control->stop_ns = now_ns + control->duration_ns;
    control->is_stopped |= control->stop_ns && now_ns >= control->stop_ns;
    return control->resume_ns ? control->resume_ns : control->stop_ns;
}

static void carry_out(struct control *control, struct peer *const *peers, struct peer *peer,
                      const struct request *request)
{
    if (request->kind == REQUEST_MARK) {
        struct job *job = worker_job(JOB_MARK, peer, sizeof request->text + 1);
        snprintf((char *)job->bytes, job->size, "%.*s", WIRE_WORDS_MAX, request->text);
        worker_give(control->worker, job);
    } else if (request->kind != REQUEST_STATUS && request->kind < REQUEST_DUMP) {
        order(control, peers, request->kind != REQUEST_RESUME);
        control->is_stopped |= request->kind == REQUEST_STOP;
    }
}

static void add_up(struct request_status *status, const struct peer *peer)
{
    status->process_count++;
    status->cpu_ns += peer->totals.cpu_ns;
    status->lost += peer->totals.lost;
    for (size_t slot = 0; slot < arrlenu(peer->slots); slot++)
        status->thread_count += atomic_load(&peer->shared->slots[slot].tid) != 0;
}

static void hand_over_dump(struct control *control, struct peer *peer,
                           const struct request *request, int connection)
{
    harvest_peer(peer, control->worker, false);
    struct job *job = worker_job(JOB_DUMP, peer, 0);
    job->connection = connection;
    job->all_frames = request->kind == REQUEST_DUMP_ALL_FRAMES;
    worker_give(control->worker, job);
}

void control_serve(struct control *control, struct peer *const *peers,
                   const struct request *request, int connection)
{
    struct request_status status = {0};
    struct peer *asked = NULL;
    snprintf(status.capture, sizeof status.capture, "%s", control->capture);
    for (size_t i = 0; i < arrlenu(peers); i++) {
        add_up(&status, peers[i]);
        if (peers[i]->pid != request->pid)
            continue;
        carry_out(control, peers, peers[i], request);
        asked = peers[i];
        status.is_known = true;
        status.is_paused = atomic_load(&peers[i]->shared->paused);
        status.period_ns = peers[i]->hello.period_ns;
    }
    send(connection, &status, sizeof status, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (asked && request->kind >= REQUEST_DUMP)
        hand_over_dump(control, asked, request, connection);
    else
        close(connection);
}

void control_dismiss(struct peer *peer)
{
    set_paused(peer, true);
    atomic_store(&peer->shared->needs_no_timer, 1);
    peer_release(peer, "");
}
