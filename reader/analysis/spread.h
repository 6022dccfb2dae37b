/* How the cost of each line is spread over groups of samples, such as threads or ranks. */
#ifndef PYSHIM_ANALYSIS_SPREAD_H
#define PYSHIM_ANALYSIS_SPREAD_H

#include "analysis/groups.h"
#include "analysis/lines.h"

struct peak {
    uint32_t where; /* a line, or a group */
    int64_t value;
};

/* Lines are charged as by CHARGE_OWN. */
struct spread {
    struct group *groups;
    struct peak *hottest_line;  /* by group */
    struct peak *busiest_group; /* by display line */
    int64_t *line_totals;
    int64_t total;
};

/* `samples` are some or all of the analysis's. `key` is as for groups_new. */
struct spread spread_new(const struct analysis *analysis, const struct sample *samples,
                         const char *key);
void spread_free(struct spread *spread);

#endif
