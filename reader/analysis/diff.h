/* Compares two runs, whose files may have moved and whose lines may have shifted. */
#ifndef PYSHIM_ANALYSIS_DIFF_H
#define PYSHIM_ANALYSIS_DIFF_H

#include "analysis/analysis.h"

enum side {
    SIDE_OLD,
    SIDE_NEW,
    SIDE_COUNT,
};

struct change {
    uint32_t index[SIDE_COUNT]; /* of the function or line in each display; 0 if it has none */
    int64_t self[SIDE_COUNT], total[SIDE_COUNT];
    int64_t noise; /* sampling alone seldom moves `self` by more than this */
};

struct changes {
    struct change *all;       /* stb_ds array with an empty entry 0 */
    uint32_t *of[SIDE_COUNT]; /* by each display's function or line: its entry in `all`, or 0 */
    uint32_t *ranked;         /* stb_ds array: beyond noise first, then by size */
};

struct diff {
    const struct analysis *sides[SIDE_COUNT];
    struct change whole;
    struct changes functions;
    struct changes lines; /* Python lines; `self` is charged as by CHARGE_OWN */
};

struct diff *diff_new(const struct analysis *old, const struct analysis *new);
void diff_free(struct diff *diff);

int64_t change_delta(const struct change *change);
bool change_beyond_noise(const struct change *change);

#endif
