/* A diff as tables. */
#ifndef PYSHIM_OUTPUT_DIFF_SHEET_H
#define PYSHIM_OUTPUT_DIFF_SHEET_H

#include "analysis/diff.h"
#include "output/sheet.h"

/* Each table has at most `limit` rows. `with_noise` keeps the changes that sampling explains. */
struct sheet diff_sheet(const struct diff *diff, size_t limit, bool with_noise);

#endif
