/* Chooses, for each Python line, the function beneath it that best explains its cost. */
#ifndef PYSHIM_ANALYSIS_CALLEES_H
#define PYSHIM_ANALYSIS_CALLEES_H

#include "analysis/lines.h"

/* Sets `callee` and `callee_value` of each line whose `self` is `smallest` or more. */
void callees_find(const struct analysis *analysis, struct line_costs *costs, int64_t smallest);

/* By display function: the one that it counts as when it is a callee, or 0 if it never is one.
 * A library's unnamed functions count as one, and so do the imports of a package. To be freed. */
uint32_t *callees_stand_ins(const struct display *display);

/* Whether it is a part of the interpreter with too small a share of its line to be worth naming. */
bool callees_is_incidental(const struct display_function *callee, int64_t value, int64_t whole);

/* "in gemm", "in unnamed code of libx.so" or "importing scipy". To be freed. */
char *callees_phrase(const struct display_function *callee, bool with_module);

#endif
