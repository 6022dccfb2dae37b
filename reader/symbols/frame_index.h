/* The sorted list in .eh_frame_hdr of the functions that have unwind tables. */
#ifndef PYSHIM_SYMBOLS_FRAME_INDEX_H
#define PYSHIM_SYMBOLS_FRAME_INDEX_H

#include "symbols/binary.h"

#define FRAME_INDEX_ENTRY_BYTES 8

struct frame_index {
    uint64_t base;    /* the section's address, which the entries are relative to */
    uint64_t address; /* of the first entry */
    size_t count;     /* 0 if the file has no usable list */
    const unsigned char *entries;
};

/* Points into `elf`, which may be NULL. */
struct frame_index frame_index_read(Elf *elf);

/* The start of the last function at or below `address`, or 0; and of the next, or UINT64_MAX. */
void frame_index_around(const struct frame_index *index, uint64_t address, uint64_t *below,
                        uint64_t *above);

#endif
