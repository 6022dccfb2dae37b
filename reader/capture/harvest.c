#include "capture/harvest.h"

#include <sys/mman.h>

#include "base/containers.h"
#include "pyshim/time.h"

static void remove_pages(unsigned char *ring, uint64_t from, uint64_t to)
{
    while (from < to) {
        size_t offset = from % RING_BYTES;
        size_t size = to - from < RING_BYTES - offset ? to - from : RING_BYTES - offset;
        madvise(ring + offset, size, MADV_REMOVE);
        from += size;
    }
}

/* Allocation samples soon go round a ring, and many threads' rings would swell the very size that
 * is being measured. So room is given back in whole pages, once the kernel has taken those. */
static bool harvest_ring(struct peer *peer, uint32_t index, struct worker *worker)
{
    struct ring_cursors *cursors = &peer->shared->slots[index].cursors;
    uint64_t *tail = &peer->slots[index].tail;
    uint64_t pending = ring_pending(cursors, *tail);
    bool removes = index > 0 && atomic_load(&peer->shared->memory.is_on);
    uint64_t mask = removes ? ~(uint64_t)(PAGE_BYTES - 1) : UINT64_MAX;
    if (!pending && atomic_load(&cursors->tail) == (*tail & mask))
        return false;
    /* Cursors that were scribbled on: start again from wherever the producer says it is. */
    if (pending > RING_BYTES) {
        *tail += pending;
        pending = 0;
    }
    struct job *job = worker_job(JOB_RECORDS, peer, pending);
    job->slot = index;
    unsigned char *ring = peer->rings + (size_t)index * RING_BYTES;
    ring_read(removes ? &(struct ring_cursors){0} : cursors, ring, tail, job->bytes, pending);
    if (removes) {
        remove_pages(ring, (*tail - pending) & mask, *tail & mask);
        atomic_store(&cursors->tail, *tail & mask);
    }
    worker_give(worker, job);
    return true;
}

/* While it was not paused. */
static uint64_t cpu_used_ns(struct peer *peer)
{
    const struct shared *shared = peer->shared;
    uint64_t clock_ns = peer_cpu_ns(peer);
    if (atomic_load(&shared->paused))
        clock_ns = atomic_load(&shared->pause_cpu_ns);
    uint64_t left_out_ns = peer->cpu_base_ns + atomic_load(&shared->paused_cpu_ns);
    uint64_t used_ns = clock_ns > left_out_ns ? clock_ns - left_out_ns : 0;
    return used_ns > peer->totals.cpu_ns ? used_ns : peer->totals.cpu_ns;
}

/* Now, or when the image was found gone: it may be kept a while for a child or a new image. */
static uint64_t time_alive_ns(struct peer *peer)
{
    bool is_gone = peer->is_dead || atomic_load(&peer->shared->state) == SHARED_EXECUTING;
    if (!is_gone || !peer->was_gone)
        peer->alive_ns = time_now_ns(CLOCK_MONOTONIC);
    peer->was_gone = is_gone;
    return peer->alive_ns;
}

bool harvest_peer(struct peer *peer, struct worker *worker, bool is_last_chance)
{
    if (!is_last_chance && worker_is_behind(worker))
        return true;
    uint64_t start_ns = time_alive_ns(peer);
    uint64_t pass_ns = time_now_ns(CLOCK_MONOTONIC);
    peer_grow(peer);
    struct peer_totals totals = {.cpu_ns = cpu_used_ns(peer), .time_ns = start_ns};
    bool found = false;
    for (uint32_t i = 0; i < arrlenu(peer->slots); i++) {
        const struct shared_slot *slot = &peer->shared->slots[i];
        found |= harvest_ring(peer, i, worker);
        totals.lost += atomic_load(&slot->lost);
        totals.lost_ns += atomic_load(&slot->lost_ns);
        totals.skipped += atomic_load(&slot->skipped);
    }
    bool has_changed = found || is_last_chance || totals.cpu_ns - peer->totals.cpu_ns > TIME_MS;
    /* A free leaves nothing in a ring. */
    if (has_changed || peer->hello.wants_wall || atomic_load(&peer->shared->memory.is_on)) {
        peer->totals = totals;
        struct job *job = worker_job(JOB_TOTALS, peer, 0);
        job->totals = totals;
        job->pass_ns = pass_ns;
        job->is_last = is_last_chance;
        worker_give(worker, job);
    }
    return found;
}
