/* How the shim tells the reader of the blocks of memory that it has sampled.
 *
 * An allocation is a WIRE_ALLOCATION sample: `value` is the bytes that it stands for, and `detail`
 * has the block's address, then its size and id. A free is no record, but a store to the block's
 * entry in the shared header. So it needs no ring and no room, and since the reader looks only at
 * blocks that it knows, it cannot overtake its allocation. */
#ifndef PYSHIM_WIRE_MEMORY_H
#define PYSHIM_WIRE_MEMORY_H

#include "pyshim/wire.h"

#define WIRE_BLOCK_ID_BITS 19
#define WIRE_BLOCKS_MAX (1U << WIRE_BLOCK_ID_BITS) /* no block has the id 0 */
#define WIRE_BLOCK_SIZE_MAX (UINT64_C(1) << 44)

/* From this size on every block is recorded, and stands for itself alone. */
#define WIRE_LARGE_BYTES (1U << 20)
/* The longest stretch of smaller ones that one sample is drawn from. */
#define WIRE_STRETCH_MAX (4U << 20)

/* In detail[1], above the id. */
#define WIRE_BLOCK_SIZE_SHIFT (WIRE_BLOCK_ID_BITS + 1)

enum wire_block_state {
    WIRE_BLOCK_HELD, /* the reader stores it again once it has seen the free: the id can be reused
                      */
    WIRE_BLOCK_FREED,
    /* Freed before its thread had allocated a quarter of what it stands for. The blocks that it
     * stands for were therefore never held together. */
    WIRE_BLOCK_BRIEF,
};

struct wire_block {
    _Atomic uint64_t time_ns;   /* of the free, or of the last cut */
    _Atomic uint32_t cut_pages; /* unmapped so far from a mapping */
    _Atomic uint16_t untouched; /* a pagemap_untouched taken just before the free */
    _Atomic uint16_t state;     /* enum wire_block_state; stored last */
};

struct wire_memory {
    _Atomic uint32_t is_on;
    _Atomic uint32_t has_forked;
    _Atomic uint64_t teardown_ns; /* since when the interpreter is finalizing or gone, or 0 */
    struct wire_block blocks[WIRE_BLOCKS_MAX];
};

#endif
