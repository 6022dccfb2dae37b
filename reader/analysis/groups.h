/* Divides samples by thread, process, host, rank or label. */
#ifndef PYSHIM_ANALYSIS_GROUPS_H
#define PYSHIM_ANALYSIS_GROUPS_H

#include "analysis/selection.h"

struct group {
    char *name;       /* "request=search", "thread=worker (1234)" */
    thread_id thread; /* of its first sample */
    int64_t total;
    struct sample *samples; /* stb_ds array */
};

/* An stb_ds array, largest total first. `key` is as `group_by` in struct query. */
struct group *groups_new(const struct profile *profile, const struct sample *samples,
                         const char *key);
void groups_free(struct group *groups);

#endif
