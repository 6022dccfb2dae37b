/* Chooses, for each Python line, the function beneath it that best explains its cost. */
#ifndef PYSHIM_ANALYSIS_CALLEES_H
#define PYSHIM_ANALYSIS_CALLEES_H

#include "analysis/lines.h"

/* Sets `callee` and `callee_value` of each line whose `self` is `smallest` or more. */
void callees_find(const struct analysis *analysis, struct line_costs *costs, int64_t smallest);

/* Whether it is the top level of a module, which runs as it is imported. */
bool callees_is_import(const struct display_function *function);

#endif
