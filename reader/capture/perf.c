#include "capture/perf.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/containers.h"
#include "launch/clocks.h"

#define NOT_KNOWN (-1)

static atomic_int refusal = NOT_KNOWN;

static void *probe(void *unused)
{
    atomic_store(&refusal, clocks_perf_refusal());
    kill(getpid(), SIGURG);
    return unused;
}

void perf_probe(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, probe, NULL) == 0)
        pthread_detach(thread);
}

int perf_refusal(void)
{
    int known = atomic_load(&refusal);
    return known == NOT_KNOWN ? 0 : known;
}

static int start_event(const struct peer *peer, int tid)
{
    int fd = tid > 0 ? peer_afford(clocks_perf_open(tid, peer->hello.period_ns)) : -1;
    if (fd < 0)
        return -1;
    /* The id came from the program's memory: signal 0 proves that the thread is one of its own. */
    if (fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) == 0 &&
        syscall(SYS_tgkill, peer->pid, tid, 0) == 0 && fcntl(fd, F_SETSIG, SIGURG) == 0 &&
        fcntl(fd, F_SETFL, O_ASYNC) == 0 && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) == 0)
        return fd;
    close(fd);
    return -1;
}

void perf_serve(struct peer *peer)
{
    if (atomic_load(&refusal) != 0 || peer->is_dead)
        return;
    bool is_paused = atomic_load(&peer->shared->paused);
    if (is_paused && !peer->has_tried_perf) {
        int trial = clocks_perf_open(peer->pid, peer->hello.period_ns);
        atomic_store(&peer->shared->needs_no_timer, trial >= 0 && close(trial) == 0);
        peer->has_tried_perf = true;
    }
    /* Before Linux 5.13 an event outlives exec, unless it is closed. */
    bool is_executing = atomic_load(&peer->shared->state) == SHARED_EXECUTING;
    for (size_t i = 0; i < arrlenu(peer->slots); i++) {
        struct shared_slot *shared = &peer->shared->slots[i];
        struct peer_slot *slot = &peer->slots[i];
        uint32_t serial = atomic_load(&shared->perf_wanted);
        uint32_t tid = atomic_load(&shared->tid);
        if (!tid || is_paused || is_executing || serial != atomic_load(&shared->serial))
            serial = 0;
        if (serial == slot->perf_serial)
            continue;
        if (slot->perf_fd >= 0)
            close(slot->perf_fd);
        slot->perf_serial = serial;
        atomic_store(&shared->perf_served, serial);
        slot->perf_fd = serial ? start_event(peer, peer_outer_tid(peer, tid)) : -1;
    }
}
