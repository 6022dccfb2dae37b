/* The call tree as a table shows it: Python frames by line, native ones by function, with direct
 * recursion merged, the largest branch first and the small ones left out. */
#ifndef PYSHIM_ANALYSIS_BRANCHES_H
#define PYSHIM_ANALYSIS_BRANCHES_H

#include "analysis/analysis.h"

struct branch {
    uint32_t parent; /* the number of its row, from 1; 0 at the top */
    uint32_t depth;
    uint32_t line;    /* one of the display lines that it stands for */
    bool whole;       /* it stands for all of that line's function */
    bool last;        /* among its parent's branches */
    struct cost cost; /* bottom-up, `self` is the part with no further caller */
};

struct branch_limits {
    int64_t smallest;
    size_t depth;
};

/* Each returns an stb_ds array in which a branch is followed by those under it. */
struct branch *branches_top_down(const struct analysis *analysis, struct branch_limits limits);
struct branch *branches_bottom_up(const struct analysis *analysis, struct branch_limits limits);

#endif
