/* Charges every sample to one line of Python, and says what ran beneath each line. */
#ifndef PYSHIM_ANALYSIS_LINES_H
#define PYSHIM_ANALYSIS_LINES_H

#include "analysis/analysis.h"

enum charge {
    CHARGE_PYTHON, /* the innermost Python line of the stack */
    CHARGE_OWN,    /* the innermost line of the user's code, or else of any. Functions that share
                    * a line, as a lambda does, share the first of their display lines. */
};

struct line_cost {
    int64_t self;                  /* charged to the line */
    int64_t domains[DOMAIN_COUNT]; /* `self`, split */
    uint32_t threads;              /* that `self` came from */
    /* The display function beneath the line that best explains `self`, or 0. One that is unnamed,
     * or a <module>, stands for all those of its module. */
    uint32_t callee;
    int64_t callee_value;
};

struct line_costs {
    struct line_cost *lines; /* indexed like display->lines; entry 0 has stacks with no Python */
    uint32_t *charged;       /* by node: the line that its samples are charged to */
    uint32_t *ranked;        /* stb_ds array: the lines with a cost, entry 0 too, highest first */
};

/* `charged` alone. To be freed. */
uint32_t *lines_charge(const struct display *display, enum charge charge);

/* A line's total, with all that it calls, is in analysis->costs.lines. */
struct line_costs line_costs_new(const struct analysis *analysis, enum charge charge);
/* The same, but only the `count` highest lines are given a callee, which is most of the work. */
struct line_costs line_costs_top(const struct analysis *analysis, enum charge charge, size_t count);

void line_costs_free(struct line_costs *costs);

#endif
