/* Makes the shim take samples as fast as the reader drains them, by sending the signal that a perf
 * event would. All that follows the interrupt is real. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pyshim/shared.h"

static struct shared *find_shared(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4096];
    void *start = NULL;
    while (!start && fgets(line, sizeof line, maps))
        if (strstr(line, "memfd:pyshim") && strstr(line, " 00000000 "))
            sscanf(line, "%p", &start);
    fclose(maps);
    return start;
}

static struct ring_cursors *own_ring(void)
{
    static _Thread_local struct ring_cursors *ring;
    static _Thread_local uint32_t owner;
    uint32_t tid = syscall(SYS_gettid);
    if (owner != tid) {
        struct shared_slot *slot = find_shared()->slots;
        while (slot->tid != tid)
            slot++;
        ring = &slot->cursors;
        owner = tid;
    }
    return ring;
}

void take_samples(int count)
{
    struct ring_cursors *ring = own_ring();
    siginfo_t info = {.si_signo = SIGURG, .si_code = POLL_IN};
    long pid = getpid(), tid = syscall(SYS_gettid);
    while (count > 0) {
        while (ring->head - ring->tail > RING_BYTES / 2)
            usleep(1000);
        uint64_t before = ring->head;
        syscall(SYS_rt_tgsigqueueinfo, pid, tid, SIGURG, &info);
        count -= ring->head != before;
    }
}
