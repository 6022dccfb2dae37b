/* The live screen of `pyshim top`. */
#ifndef PYSHIM_OUTPUT_TOP_H
#define PYSHIM_OUTPUT_TOP_H

#include "analysis/analysis.h"
#include "store/follow.h"

/* Shows what `follow` holds, and keeps it current, until the user quits. */
bool top_run(struct follow *follow, const struct query *query, struct error *error);

#endif
