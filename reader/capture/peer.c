#include "capture/peer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/containers.h"
#include "capture/procfs.h"
#include "wire_build.h"

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434 /* Linux 5.3; the same on every processor */
#endif

static void *map_part(int memory, size_t size, size_t offset)
{
    void *part = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory, (off_t)offset);
    if (part == MAP_FAILED)
        return NULL;
    madvise(part, size, MADV_DONTDUMP);
    return part;
}

/* The rings are mapped apart, because that mapping moves as it grows. */
static bool map(struct peer *peer, int memory, struct error *error)
{
    struct stat status;
    int seals = fcntl(memory, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(memory, &status) != 0 ||
        (size_t)status.st_size < shared_size(1) ||
        (size_t)status.st_size > shared_size(SHARED_SLOTS_MAX))
        return error_set(error, "a process sent memory that is not a shim's");
    peer->slot_limit = ((size_t)status.st_size - shared_size(0)) / RING_BYTES;
    peer->shared = map_part(memory, shared_size(0), 0);
    peer->rings = map_part(memory, RING_BYTES, shared_size(0));
    peer->rings_mapped = 1;
    return (peer->shared && peer->rings) ||
           error_set(error, "the reader could not map a process's samples: %m");
}

static bool check_build(const struct peer *peer, int memory, struct error *error)
{
    if (peer->hello.build == WIRE_BUILD)
        return true;
    error_set(error, "libpyshim.so and pyshim come from different builds, so nothing was "
                     "recorded: install both from one build");
    struct shared_reply *reply = map_part(memory, sizeof *reply, 0);
    struct stat status;
    if (reply && fstat(memory, &status) == 0 && (size_t)status.st_size >= sizeof *reply)
        peer_release(&(struct peer){.shared = (struct shared *)reply}, error->text);
    if (reply)
        munmap(reply, sizeof *reply);
    return false;
}

int peer_afford(int fd)
{
    struct rlimit limit;
    if (fd < 0 || (getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd < limit.rlim_cur / 2))
        return fd;
    close(fd);
    return -1;
}

struct peer *peer_new(const struct shared_hello *hello, int memory, int pid, unsigned uid,
                      struct error *error)
{
    struct peer *peer = xmalloc(sizeof *peer);
    *peer = (struct peer){.pid = pid,
                          .uid = uid,
                          .hello = *hello,
                          .pidfd = -1,
                          .memory_fd = -1,
                          .cpu_clock_ns = hello->cpu_ns};
    if (!check_build(peer, memory, error) || !map(peer, memory, error)) {
        peer_disconnect(peer);
        peer_free(peer);
        return NULL;
    }
    peer->pidfd = peer_afford((int)syscall(SYS_pidfd_open, pid, 0));
    peer->is_dead = clock_getcpuclockid(pid, &peer->cpu_clock) != 0;
    return peer;
}

uint64_t peer_cpu_ns(struct peer *peer)
{
    /* In this order: after an exec the clock runs on for another image. */
    uint64_t clock_ns = peer->is_dead ? 0 : time_now_ns(peer->cpu_clock);
    if (atomic_load(&peer->shared->state) != SHARED_RUNNING)
        clock_ns = atomic_load(&peer->shared->end_cpu_ns);
    peer->cpu_clock_ns = clock_ns > peer->cpu_clock_ns ? clock_ns : peer->cpu_clock_ns;
    return peer->cpu_clock_ns;
}

void peer_grow(struct peer *peer)
{
    size_t count = atomic_load(&peer->shared->slot_count);
    if (count > peer->slot_limit)
        return;
    if (count > peer->rings_mapped) {
        void *rings = mremap(peer->rings, peer->rings_mapped * RING_BYTES, count * RING_BYTES,
                             MREMAP_MAYMOVE);
        if (rings == MAP_FAILED)
            return;
        peer->rings = rings;
        peer->rings_mapped = count;
    }
    while (arrlenu(peer->slots) < count)
        arrput(peer->slots, (struct peer_slot){.perf_fd = -1});
}

int peer_outer_tid(const struct peer *peer, uint32_t tid)
{
    return peer->pid == peer->hello.pid ? (int)tid : procfs_outer_tid(peer->pid, (int)tid);
}

void peer_release(const struct peer *peer, const char *notice)
{
    struct shared_reply *reply = &peer->shared->reply;
    snprintf(reply->notice, sizeof reply->notice, "%.*s", SHARED_NOTICE_MAX - 1, notice);
    atomic_store(&reply->flushed, 1);
    syscall(SYS_futex, &reply->flushed, FUTEX_WAKE, INT_MAX);
}

void peer_disconnect(struct peer *peer)
{
    for (size_t i = 0; i < arrlenu(peer->slots); i++)
        if (peer->slots[i].perf_fd >= 0)
            close(peer->slots[i].perf_fd);
    arrfree(peer->slots);
    if (peer->pidfd >= 0)
        close(peer->pidfd);
    if (peer->rings)
        munmap(peer->rings, peer->rings_mapped * RING_BYTES);
}

void peer_free(struct peer *peer)
{
    if (peer->shared)
        munmap(peer->shared, shared_size(0));
    if (peer->memory_fd >= 0)
        close(peer->memory_fd);
    free(peer);
}
