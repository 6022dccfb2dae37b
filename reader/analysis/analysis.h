/* What every view and export starts from: the selected samples, on the tree of displayed frames. */
#ifndef PYSHIM_ANALYSIS_ANALYSIS_H
#define PYSHIM_ANALYSIS_ANALYSIS_H

#include "analysis/display.h"
#include "analysis/selection.h"

/* What the user asked for. */
struct query {
    const struct metric *metric;
    struct filter filter;
    struct display_options display;
    const char *group_by; /* "thread", "process", "host", "rank" or a label's key; or NULL */
    const char *const *source_dirs, *const *debug_dirs; /* to search too; NULL-ended, or NULL */
};

/* `total` counts a sample once, however often its stack holds the function or line. */
struct cost {
    int64_t self, total;
};

/* Each array is indexed like the display's table of that name. */
struct costs {
    struct cost *nodes, *lines, *functions;
};

struct analysis {
    const struct profile *profile;
    struct query query;
    struct display *display;
    struct sample *samples; /* stb_ds array */
    int64_t total;
    struct costs costs;
    uint32_t *first_child, *next_sibling; /* by node, of those with a total; 0 ends a list */
};

/* With `group_by`, each stack starts with a marker that names its group. For another metric of
 * the same capture, copy `query`, change it, and make another analysis. */
struct analysis *analysis_new(const struct profile *profile, const struct query *query);

/* The same for samples that the caller has picked, an stb_ds array that it takes over. */
struct analysis *analysis_of_samples(const struct profile *profile, const struct query *query,
                                     struct sample *samples);

void analysis_free(struct analysis *analysis);

/* Costs by another weight than the samples' values: `weigh` gives each sample's, 0 or more. */
struct costs analysis_weigh(const struct analysis *analysis,
                            int64_t (*weigh)(const struct analysis *, const struct sample *));
void costs_free(struct costs *costs);

/* The costs of `count` sets of functions; `sets` gives each display function's. To be freed. */
struct cost *analysis_sum_sets(const struct analysis *analysis, const uint32_t *sets, size_t count);

/* Visits the nodes that have a total, depth first and without recursion. Start from {0}; each
 * call that returns true has entered or left `node`. */
struct walk {
    uint32_t node;
    bool leaving;
};
bool analysis_walk(const struct analysis *analysis, struct walk *walk);

/* The indexes of the `count` costs that have a total, as an stb_ds array: by self and then total,
 * or by total and then self, highest first. */
uint32_t *costs_rank(const struct cost *costs, size_t count, bool by_total);

#endif
