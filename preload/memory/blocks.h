/* The sampled blocks that the process holds, and the news of their end. */
#ifndef PYSHIM_MEMORY_BLOCKS_H
#define PYSHIM_MEMORY_BLOCKS_H

#include <stdbool.h>
#include <stddef.h>

#include "pyshim/pagemap.h"

/* One bit for each 16 bytes, repeating every 64 MiB. Nearly every free gets no further. */
#define BLOCKS_GRAIN_BITS 4
#define BLOCKS_FILTER_WORDS 65536

extern _Atomic uint64_t blocks_filter[BLOCKS_FILTER_WORDS];

static inline bool blocks_may_have(const void *block)
{
    uintptr_t grain = (uintptr_t)block >> BLOCKS_GRAIN_BITS;
    uint64_t word = atomic_load_explicit(&blocks_filter[grain / 64 % BLOCKS_FILTER_WORDS],
                                         memory_order_relaxed);
    return __builtin_expect(word >> grain % 64 & 1, 0);
}

/* Starts with no blocks, on shim.shared. A forked child has none until it calls this. */
bool blocks_open(void);
bool blocks_are_open(void);

/* Maps zeros that only this process has: a child finds zeros again. NULL on failure. */
void *blocks_map(size_t size);

/* In the order in which they may be nested. */
enum blocks_lock {
    LOCK_MAPPINGS,
    LOCK_BLOCKS,
    LOCK_COUNT,
};

/* False if the blocks are not open, or in a signal handler that has interrupted the lock's holder.
 */
bool blocks_lock(enum blocks_lock lock);
void blocks_unlock(enum blocks_lock lock);

/* What all the blocks stand for. */
uint64_t blocks_held_bytes(void);

/* An id for a block, or 0 if none is left. With a `weight` of 0 the reader is not told of it. */
uint32_t blocks_new(uintptr_t address, size_t size, uint64_t weight);

/* Takes back an id that the reader has not heard of. */
void blocks_withdraw(uint32_t id);

/* Files a block under its address, and takes it out again: 0 if there is none.
 * `is_certain` says that it would be there even if it had not been sampled. */
void blocks_attach(uint32_t id, bool is_certain);
uint32_t blocks_detach(const void *block);

size_t blocks_size(uint32_t id);
bool blocks_is_certain(uint32_t id);

/* For the reader, who may come too late: see pagemap_untouched. Only the largest are looked at. */
unsigned blocks_untouched(const void *block, size_t size);

/* Tells the reader that `size` bytes are gone from a block that is not attached: whole pages, or
 * all that is left. */
void blocks_shrink(uint32_t id, size_t size, unsigned untouched);

#endif
