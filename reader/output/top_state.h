/* What the two halves of the live screen share: top.c takes the keys, and top_draw.c draws. */
#ifndef PYSHIM_OUTPUT_TOP_STATE_H
#define PYSHIM_OUTPUT_TOP_STATE_H

#include "analysis/analysis.h"
#include "output/pager.h"
#include "store/follow.h"

enum {
    TOP_VIEW_COUNT = 7,
    TOP_ID_SIZE = 24,
    TOP_PATTERN_SIZE = 200,
};

struct top {
    struct follow *follow;
    const struct query *query; /* from the command line */
    size_t view;
    bool by_total, paused;

    /* Each narrows the query, unless it is empty. */
    char pid[TOP_ID_SIZE], tid[TOP_ID_SIZE];
    char pattern[TOP_PATTERN_SIZE];
    regex_t compiled;

    bool is_typing;
    char typed[TOP_PATTERN_SIZE];
    const char *complaint; /* until the next key */

    char *subject; /* whose source is open, as subject_find takes it; or NULL */
    bool shows_assembly;
    struct pager table, source;
};

static inline struct pager *top_pager(struct top *top)
{
    return top->subject ? &top->source : &top->table;
}

/* Works out the open view or source anew. */
void top_build(struct top *top);

void top_draw(struct top *top);

#endif
