/* The part of a view that lists the lines for which BLAS and OpenMP threads worked. */
#ifndef PYSHIM_OUTPUT_VIEW_POOLS_H
#define PYSHIM_OUTPUT_VIEW_POOLS_H

#include "output/view.h"

/* Adds nothing unless the analysis has samples that pools_charge has moved. */
void view_add_pools(const struct analysis *analysis, size_t limit, struct sheet *sheet);

#endif
