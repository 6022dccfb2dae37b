/* How much of a block has memory behind it, by /proc/PID/pagemap. Both sides ask. */
#ifndef PYSHIM_PAGEMAP_H
#define PYSHIM_PAGEMAP_H

#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pyshim/wire_memory.h"

#define PAGEMAP_WHOLE 0x4000U
#define PAGEMAP_UNKNOWN 0xffffU

/* A block of more pages than these cover is probed at even steps. */
#define PAGEMAP_PROBES 64U
#define PAGEMAP_PROBE_PAGES 32U

/* A page that was only read is the kernel's one page of zeros: present, yet not the process's own.
 * After a fork, pages that were written look the same. */
static inline bool pagemap_is_touched(uint64_t entry, bool has_forked)
{
    enum {
        EXCLUSIVE = 56,
        SHARED = 61,
        SWAPPED = 62,
        PRESENT = 63
    };
    return (entry >> EXCLUSIVE | entry >> SHARED | entry >> SWAPPED) & 1 ||
           (has_forked && entry >> PRESENT);
}

/* The untouched part of a large block, out of PAGEMAP_WHOLE; or PAGEMAP_UNKNOWN. */
static inline unsigned pagemap_untouched(int pagemap, uint64_t address, uint64_t size,
                                         bool has_forked)
{
    uint64_t entries[PAGEMAP_PROBE_PAGES];
    uint64_t pages = size / PAGE_BYTES;
    uint64_t probes = pages / PAGEMAP_PROBE_PAGES;
    probes = probes < PAGEMAP_PROBES ? probes : PAGEMAP_PROBES;
    if (!probes)
        return PAGEMAP_UNKNOWN;
    uint64_t untouched = 0;
    for (uint64_t probe = 0; probe < probes; probe++) {
        uint64_t middle = address / PAGE_BYTES + pages * (2 * probe + 1) / (2 * probes);
        if (syscall(SYS_pread64, pagemap, entries, sizeof entries,
                    (middle - PAGEMAP_PROBE_PAGES / 2) * sizeof *entries) != sizeof entries)
            return PAGEMAP_UNKNOWN;
        for (unsigned i = 0; i < PAGEMAP_PROBE_PAGES; i++)
            untouched += !pagemap_is_touched(entries[i], has_forked);
    }
    return (unsigned)(untouched * PAGEMAP_WHOLE / (probes * PAGEMAP_PROBE_PAGES));
}

#endif
