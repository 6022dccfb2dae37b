/* The inside of an unwind_space: which file holds an address, and which pages have rules. */
#ifndef PYSHIM_UNWIND_SPACE_H
#define PYSHIM_UNWIND_SPACE_H

#include <libunwind.h>

#include "unwind/unwind.h"

struct unwind_module {
    uint64_t first_page, last_page;
    uint64_t bias;
    struct unwind_tables *tables;
    size_t pages_adopted; /* of those that `tables` has rows for */
};

struct unwind_page {
    uint64_t key;
    bool value; /* whether it was met inside a module */
};

struct unwind_space {
    uint32_t generation;
    struct unwind_module *modules; /* sorted */
    struct unwind_page *pages;     /* every page met, in order */
    unw_addr_space_t addresses;    /* libunwind's cache; made at the first cold sample */

    /* What the shared table holds. The program could change that, so it is never read back. */
    uint32_t filling; /* 0 before the first publication */
    bool is_stale;
    size_t pages_published;
    uint32_t rows_used;
    uint64_t slots_used[RULES_SLOTS / 64];
};

/* NULL for code in no file. */
const struct unwind_module *unwind_space_find(const struct unwind_space *space, uint64_t address);

/* Asks that the page of `address` be published. */
void unwind_space_meet(struct unwind_space *space, uint64_t address);

#endif
