/* A view of `pyshim report`: one file that ends with REGISTRY_ADD(view, ...). */
#ifndef PYSHIM_OUTPUT_VIEW_H
#define PYSHIM_OUTPUT_VIEW_H

#include "analysis/analysis.h"
#include "base/registry.h"
#include "output/sheet.h"

struct view_options {
    size_t limit;     /* rows of a ranked table; SIZE_MAX for all */
    double min_share; /* trees leave out the branches below this fraction */
    size_t max_depth;
    bool by_total; /* rank by total, not self */
};

struct view {
    const char *name;
    const char *summary;         /* for --help */
    int rank;                    /* its place there */
    const struct metric *metric; /* used unless the user picks one; NULL for `cpu` */
    size_t text_rows;            /* `limit` in text unless the user sets it; 0 for 30 */
    void (*build)(const struct analysis *analysis, const struct view_options *options,
                  struct sheet *sheet);
};

/* NULL if there is none. */
const struct view *view_find(const char *name);

/* Says how many rows the limit left out, if any. */
void view_say_omitted(struct sheet *sheet, size_t rows, size_t limit);

/* Four cells for a display line: "file:line" for text, then function, file and line for data. */
#define VIEW_LINE_COLUMNS                                                                          \
    {NULL, "line", COLUMN_PATH, 0}, {"function", NULL, COLUMN_TEXT, 0},                            \
        {"file", NULL, COLUMN_TEXT, 0},                                                            \
    {                                                                                              \
        "line", NULL, COLUMN_COUNT, 0                                                              \
    }
void view_line_cells(struct table *table, const struct display *display, uint32_t line);

#endif
