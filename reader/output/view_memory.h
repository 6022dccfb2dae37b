#ifndef PYSHIM_OUTPUT_VIEW_MEMORY_H
#define PYSHIM_OUTPUT_VIEW_MEMORY_H

#include "output/view.h"

/* Adds a table of the lines that held most at the peak, if the run recorded memory. */
void view_add_memory(const struct analysis *analysis, size_t limit, struct sheet *sheet);

#endif
