#include "capture/drain.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/containers.h"
#include "capture/door.h"
#include "capture/harvest.h"
#include "capture/perf.h"
#include "capture/procfs.h"
#include "pyshim/time.h"

/* Between passes. A filling ring, a new thread or an exit cuts the sleep short. */
#define SLEEP_MS 400
#define SHORT_SLEEP_MS 5
#define WALL_SLEEP_MS 25 /* each pass is also a look at the threads that stand still */

/* For the resident size, and for a process that cannot wake us. A young one may have lost that
 * power without knowing it yet. */
#define WATCHFUL_SLEEP_MS 100
#define YOUNG_NS TIME_SECOND
#define COLD_SAMPLES 25 /* whose copies of the stack a ring has room for */

/* How long a child may take to greet once its parent has ended, and a new image after exec. */
#define SPAWN_WAIT_NS TIME_SECOND
#define EXEC_WAIT_NS (10 * TIME_SECOND)

/* A service manager signals the program and the reader together: the program may end first. */
#define STOP_GRACE_NS TIME_SECOND

struct drain {
    struct worker *worker;
    struct control *control;
    struct door door;
    int signals;
    int root_pid;
    bool root_has_greeted, root_waits;
    struct peer **peers;
    struct pollfd *polled;
    uint64_t now_ns;
    uint64_t stop_ns;  /* 0 unless the recorder was told to stop */
    struct peer *init; /* process 1 or its child, once it exits: that may kill us */
};

static ptrdiff_t find_peer(const struct drain *drain, int pid)
{
    ptrdiff_t index = arrlen(drain->peers) - 1;
    while (index >= 0 && drain->peers[index]->pid != pid)
        index--;
    return index;
}

/* Returns the process's CPU clock at the image's end. */
static uint64_t end_peer(struct drain *drain, size_t index)
{
    struct peer *peer = drain->peers[index];
    harvest_peer(peer, drain->worker, true);
    uint64_t cpu_ns = peer->cpu_clock_ns;
    peer_disconnect(peer);
    arrdelswap(drain->peers, index);
    struct job *job = worker_job(JOB_END, peer, 0);
    job->is_last = peer == drain->init;
    worker_give(drain->worker, job);
    return cpu_ns;
}

static void add_peer(struct drain *drain, struct peer *peer)
{
    ptrdiff_t earlier = find_peer(drain, peer->pid);
    if (earlier >= 0) {
        uint64_t cpu_ns = end_peer(drain, (size_t)earlier);
        peer->cpu_base_ns = cpu_ns < peer->hello.cpu_ns ? cpu_ns : peer->hello.cpu_ns;
    }
    control_admit(drain->control, peer);
    drain->root_has_greeted |= peer->pid == drain->root_pid;
    arrput(drain->peers, peer);
    worker_give(drain->worker, worker_job(JOB_START, peer, 0));
}

/* Returns whether a process has joined. */
static bool admit(struct drain *drain)
{
    bool has_joined = false;
    for (struct arrival arrival; door_next(&drain->door, drain->peers, &arrival);) {
        has_joined |= arrival.peer != NULL;
        if (arrival.peer)
            add_peer(drain, arrival.peer);
        else if (arrival.connection >= 0)
            control_serve(drain->control, drain->peers, &arrival.request, arrival.connection);
        else
            worker_note(drain->worker, arrival.refusal.text);
    }
    return has_joined;
}

static bool expects_child(const struct drain *drain, const struct peer *peer)
{
    for (size_t i = 0; i < SHARED_SPAWNS; i++) {
        const struct shared_spawn *spawn = &peer->shared->spawns[i];
        uint64_t age_ns = time_now_ns(CLOCK_MONOTONIC) - atomic_load(&spawn->time_ns);
        int pid = atomic_load(&spawn->pid);
        if (age_ns < SPAWN_WAIT_NS && (!pid || (find_peer(drain, pid) < 0 && procfs_is_alive(pid))))
            return true;
    }
    return false;
}

/* A child greets before it stops being expected, so the door is tried last. */
static bool has_all_ended(struct drain *drain)
{
    for (size_t i = 0; i < arrlenu(drain->peers); i++) {
        const struct peer *peer = drain->peers[i];
        if ((!peer->is_exiting && !peer->is_dead) || expects_child(drain, peer))
            return false;
    }
    return !admit(drain);
}

/* An exec of a program that does not load the shim leaves the process alive but unprofiled. */
static bool has_left(const struct drain *drain, struct peer *peer)
{
    if (atomic_load(&peer->shared->state) != SHARED_EXECUTING)
        peer->executing_since_ns = 0;
    else if (!peer->executing_since_ns)
        peer->executing_since_ns = drain->now_ns;
    return peer->executing_since_ns && drain->now_ns - peer->executing_since_ns > EXEC_WAIT_NS;
}

static bool serve(struct drain *drain, struct peer *peer)
{
    bool begins_exit = !peer->is_exiting && atomic_load(&peer->shared->state) == SHARED_EXITING;
    peer->is_exiting |= begins_exit;
    bool found = harvest_peer(peer, drain->worker, begins_exit);
    if (!begins_exit)
        perf_serve(peer);
    drain->root_waits |= begins_exit && peer->pid == drain->root_pid;
    return found;
}

static void answer_root(struct drain *drain)
{
    bool is_last = has_all_ended(drain);
    struct peer *root = drain->peers[find_peer(drain, drain->root_pid)];
    drain->root_waits = false;
    if (root->pid == 1 || (is_last && procfs_parent(root->pid) == 1)) {
        drain->init = root;
    } else {
        struct job *job = worker_job(JOB_EXITING, root, 0);
        job->is_last = is_last;
        worker_give(drain->worker, job);
    }
}

/* Not from another PID namespace, nor once it has given up the reader's user. */
static bool can_wake_us(const struct peer *peer)
{
    return peer->pid == peer->hello.pid && (peer->uid == geteuid() || peer->uid == 0) &&
           !atomic_load(&peer->shared->bell_is_refused);
}

static int peer_sleep_ms(const struct drain *drain, const struct peer *peer, bool is_busy)
{
    bool has_memory = atomic_load(&peer->shared->memory.is_on);
    bool is_young = drain->now_ns < peer->hello.time_ns + YOUNG_NS;
    uint64_t sleep_ms =
        is_young || !can_wake_us(peer) || (is_busy && has_memory) ? WATCHFUL_SLEEP_MS : SLEEP_MS;
    if (peer->hello.wants_wall)
        sleep_ms = is_busy ? WALL_SLEEP_MS : 2 * WALL_SLEEP_MS;
    if (is_busy && !can_wake_us(peer))
        sleep_ms = has_memory ? 0 : MIN(sleep_ms, COLD_SAMPLES * peer->hello.period_ns / TIME_MS);
    return (int)MAX(sleep_ms, SHORT_SLEEP_MS);
}

/* Returns how long to sleep. */
static int pass(struct drain *drain)
{
    int sleep_ms = SLEEP_MS;
    bool is_any_alive = false;
    drain->now_ns = time_now_ns(CLOCK_MONOTONIC);
    admit(drain);
    uint64_t due_ns = control_advance(drain->control, drain->peers, drain->now_ns);
    if (due_ns && due_ns < drain->now_ns + SLEEP_MS * TIME_MS)
        sleep_ms = (int)((due_ns > drain->now_ns ? due_ns - drain->now_ns : 0) / TIME_MS) + 1;
    for (size_t i = arrlenu(drain->peers); i-- > 0;) {
        struct peer *peer = drain->peers[i];
        /* Before the rings are read, so that no wake-up falls between that and the sleep. */
        atomic_store(&peer->shared->bell_until_ns, drain->now_ns + 2 * SLEEP_MS * TIME_MS);
        atomic_store(&peer->shared->bell_pid, peer->pid == peer->hello.pid ? getpid() : 0);
        if ((peer->is_dead || has_left(drain, peer)) && !expects_child(drain, peer)) {
            end_peer(drain, i);
            continue;
        }
        int wanted_ms = peer_sleep_ms(drain, peer, serve(drain, peer));
        sleep_ms = wanted_ms < sleep_ms ? wanted_ms : sleep_ms;
        is_any_alive |= !peer->is_dead && (peer->pidfd >= 0 || !peer->is_exiting);
    }
    if (drain->root_waits)
        answer_root(drain);
    worker_end_pass(drain->worker);
    return is_any_alive ? sleep_ms : SHORT_SLEEP_MS;
}

static void read_signals(struct drain *drain)
{
    struct signalfd_siginfo signal;
    while (read(drain->signals, &signal, sizeof signal) == sizeof signal)
        if (signal.ssi_signo != SIGURG && !drain->stop_ns)
            drain->stop_ns = time_now_ns(CLOCK_MONOTONIC) + STOP_GRACE_NS;
}

static void sleep_for(struct drain *drain, int sleep_ms)
{
    size_t count = arrlenu(drain->peers);
    arrsetlen(drain->polled, count);
    for (size_t i = 0; i < count; i++)
        drain->polled[i] =
            (struct pollfd){drain->peers[i]->is_dead ? -1 : drain->peers[i]->pidfd, POLLIN, 0};
    arrput(drain->polled, ((struct pollfd){drain->signals, POLLIN, 0}));
    door_watch(&drain->door, &drain->polled);
    if (poll(drain->polled, arrlenu(drain->polled), sleep_ms) < 0)
        usleep(WATCHFUL_SLEEP_MS * 1000);
    for (size_t i = 0; i < count; i++) {
        struct peer *peer = drain->peers[i];
        peer->is_dead |= peer->pidfd >= 0 ? drain->polled[i].revents : !procfs_is_alive(peer->pid);
    }
    if (drain->polled[count].revents)
        read_signals(drain);
}

static bool is_over(const struct drain *drain)
{
    return drain->init || drain->control->is_stopped ||
           (drain->stop_ns && drain->now_ns > drain->stop_ns) ||
           (arrlenu(drain->peers) == 0 &&
            (drain->root_has_greeted || !procfs_is_alive(drain->root_pid)) &&
            door_is_empty(&drain->door));
}

void drain_run(int listener, int root_pid, struct control *control)
{
    struct worker *worker = control->worker;
    sigset_t heeded;
    sigemptyset(&heeded);
    sigaddset(&heeded, SIGURG);
    sigaddset(&heeded, SIGTERM);
    sigaddset(&heeded, SIGINT);
    struct drain drain = {
        .worker = worker,
        .control = control,
        .door.listener = listener,
        .signals = signalfd(-1, &heeded, SFD_NONBLOCK | SFD_CLOEXEC),
        .root_pid = root_pid,
    };
    for (int sleep_ms = pass(&drain); !is_over(&drain); sleep_ms = pass(&drain))
        sleep_for(&drain, sleep_ms);

    if (!drain.root_has_greeted)
        worker_note(worker, "the command did not load the shim: a statically linked or set-user-ID "
                            "program cannot be profiled");
    struct job *finish = worker_job(JOB_FINISH, drain.init, 0);
    finish->is_last = drain.init || control->is_stopped || arrlenu(drain.peers) == 0;
    while (arrlenu(drain.peers)) {
        if (drain.init)
            atomic_store(&drain.peers[0]->shared->bell_until_ns, INT64_MAX); /* we are not late */
        else
            control_dismiss(drain.peers[0]);
        end_peer(&drain, 0);
    }
    if (!drain.init)
        door_close(&drain.door); /* a process that waits would take that for our death */
    worker_give(worker, finish);
    close(drain.signals);
    arrfree(drain.peers);
    arrfree(drain.polled);
}
