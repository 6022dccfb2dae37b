/* Decides which allocations are recorded, and how many bytes each stands for.
 *
 * There are two stages. The first thins out each range of sizes, at the cost of a subtraction. The
 * second gives each place in the program a stream of its own, so that a line which allocates
 * little is measured well beside one that churns. Both spread out as their rate rises. */
#ifndef PYSHIM_MEMORY_SAMPLER_H
#define PYSHIM_MEMORY_SAMPLER_H

#include <stdbool.h>
#include <stddef.h>

#include "memory/stream.h"
#include "pyshim/wire_memory.h"

/* Small sizes have a range for every 64 bytes, and the others one for each power of two. */
#define SAMPLER_SMALL_BITS 10
#define SAMPLER_STEP_BITS 6
#define SAMPLER_SMALL_RANGES (1U << (SAMPLER_SMALL_BITS - SAMPLER_STEP_BITS))
#define SAMPLER_RANGES (SAMPLER_SMALL_RANGES + 10)
#define SAMPLER_SITES 1024

/* A sum that is halved every second or so. */
struct recent {
    uint32_t kibibytes;
    uint32_t epoch;
};

struct sampler_site {
    uint64_t place; /* a hash; 0 until it is used */
    int64_t countdown;
    struct stream stream;
    struct recent recent;
};

/* All zeros is a valid start. */
struct sampler_state {
    uint32_t serial; /* of the thread whose countdowns `ranges` belong to */
    uint32_t epoch;
    uint64_t random;
    uint64_t bytes;                     /* allocated by the ring's threads */
    struct recent samples;              /* each counts as a KiB */
    uint64_t highest_bytes, highest_ns; /* of the heap, as the ring's samples have seen it */
    uint64_t growth_stretch;            /* the first stage's longest while the heap grows, or 0 */
    uint64_t stalled_tail; /* one more than the ring's, when a wait for room was last given up */
    struct {
        struct stream stream;
        struct recent recent;
    } ranges[SAMPLER_RANGES];
    /* Sites are used in order, so that few pages are. */
    uint16_t sites_used;
    uint16_t site_numbers[SAMPLER_SITES]; /* by hash, from 1 */
    struct sampler_site sites[SAMPLER_SITES];
};

extern _Thread_local int64_t sampler_countdowns[SAMPLER_RANGES];

/* Above 0 while the thread's allocations are being counted by a hook further out. */
extern _Thread_local unsigned sampler_muted;

/* For a size below WIRE_LARGE_BYTES. */
static inline size_t sampler_range(size_t size)
{
    return __builtin_expect(size >> SAMPLER_SMALL_BITS == 0, 1)
               ? size >> SAMPLER_STEP_BITS
               : SAMPLER_SMALL_RANGES + 63 - SAMPLER_SMALL_BITS - (size_t)__builtin_clzl(size);
}

/* Every allocation starts here. If this returns false, sampler_weigh must follow. */
static inline bool sampler_skips(size_t size)
{
    if (__builtin_expect(size >> SAMPLER_SMALL_BITS == 0, 1))
        return __builtin_expect(
            (sampler_countdowns[size >> SAMPLER_STEP_BITS] -= (int64_t)size) >= 0, 1);
    return size < WIRE_LARGE_BYTES &&
           (sampler_countdowns[sampler_range(size)] -= (int64_t)size) >= 0;
}

/* 0 if the allocation is not to be recorded after all. */
uint64_t sampler_weigh(size_t size, const void *caller);

/* Both steps, for a hook that needs a stack frame anyway. */
static inline uint64_t sampler_count(size_t size, const void *caller)
{
    return sampler_skips(size) ? 0 : sampler_weigh(size, caller);
}

/* Sends the calling thread's stack for a block. Returns the block's id, or 0 if it was lost. */
uint32_t sampler_record(const void *block, size_t size, uint64_t weight);

/* calloc's size, which is too large for any allocator if it overflows. */
static inline size_t sampler_product(size_t count, size_t size)
{
    size_t product;
    return __builtin_mul_overflow(count, size, &product) ? SIZE_MAX : product;
}

#endif
