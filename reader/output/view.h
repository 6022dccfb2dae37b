/* A view of `pyshim report`: one file that ends with REGISTRY_ADD(view, ...). */
#ifndef PYSHIM_OUTPUT_VIEW_H
#define PYSHIM_OUTPUT_VIEW_H

#include "analysis/lines.h"
#include "base/registry.h"
#include "output/sheet.h"

struct view_options {
    size_t limit;     /* rows of a ranked table; SIZE_MAX for all */
    double min_share; /* trees leave out the branches below this fraction */
    size_t max_depth;
    bool by_total; /* rank by total, not self */
    bool brief;    /* as after `record` */
};

struct view {
    const char *name;
    const char *summary;         /* for --help */
    int rank;                    /* its place there */
    const struct metric *metric; /* used unless the user picks one; NULL for `cpu` */
    size_t text_rows;            /* `limit` in text unless the user sets it; 0 for 30 */
    bool omits_idle;             /* it ranks code, which joins and idle pools would crowd out */
    void (*build)(const struct analysis *analysis, const struct view_options *options,
                  struct sheet *sheet);
};

/* NULL if there is none. */
const struct view *view_find(const char *name);

/* Says how many rows the limit left out, if any. */
void view_say_omitted(struct sheet *sheet, size_t rows, size_t limit);

/* Takes out of the stb_ds array `*samples` the idle time that the view omits, and returns it. */
int64_t view_drop_idle(const struct view *view, const struct profile *profile,
                       struct sample **samples);

/* Says how much idle time is left out, if any. */
void view_say_idle(struct sheet *sheet, int64_t idle_ns);

/* The cells for a display line: "file:line" for text, then its parts for data. */
// clang-format off
#define VIEW_TITLED_LINE_COLUMNS(title) \
    {NULL, title, COLUMN_PATH, 0}, {"function", NULL, COLUMN_TEXT, 0}, \
    {"first_line", NULL, COLUMN_COUNT, 0}, {"file", NULL, COLUMN_TEXT, 0}, \
    {"line", NULL, COLUMN_COUNT, 0}
#define VIEW_LINE_COLUMNS VIEW_TITLED_LINE_COLUMNS("line")
// clang-format on
void view_line_cells(struct table *table, const struct display *display, uint32_t line);

/* Those, then the line's share of its row. */
// clang-format off
#define VIEW_HOTTEST_COLUMNS \
    VIEW_TITLED_LINE_COLUMNS("hottest line"), \
    {"line_share", "", COLUMN_SHARE, COLUMN_OPTIONAL | COLUMN_DIM}
// clang-format on

/* Four cells for a cost and its shares of `whole`. */
#define VIEW_COST_COLUMNS                                                                          \
    {"self", "self", COLUMN_VALUE, 0}, {"self_share", "share", COLUMN_SHARE, COLUMN_HEAT},         \
        {"total", "total", COLUMN_VALUE, 0},                                                       \
    {                                                                                              \
        "total_share", NULL, COLUMN_SHARE, 0                                                       \
    }
void view_cost_cells(struct table *table, const struct cost *cost, int64_t whole);

/* The file and `line` of a Python function; the module of a native one. */
void view_where_cell(struct table *table, const struct display_function *function, uint32_t line);

/* Blank for a process without a rank. */
void view_rank_cell(struct table *table, const struct process *process);

/* Adds a table of functions by cost. Returns how many rows it would have without the limit. */
size_t view_add_functions(const struct analysis *analysis, const struct view_options *options,
                          struct sheet *sheet, const char *key, const char *title);

/* Four cells for a line's hottest callee: a sentence for text, then its name, module and share. */
#define VIEW_CALLEE_COLUMNS                                                                        \
    {NULL, "", COLUMN_TEXT, COLUMN_BELOW | COLUMN_DIM}, {"callee", NULL, COLUMN_TEXT, 0},          \
        {"callee_module", NULL, COLUMN_TEXT, 0},                                                   \
    {                                                                                              \
        "callee_share", NULL, COLUMN_SHARE, 0                                                      \
    }
void view_callee_cells(struct table *table, const struct display *display,
                       const struct line_cost *cost);

/* A cell for a line's source, without its indentation. */
void view_source_cell(struct table *table, const struct display *display, uint32_t line);

#endif
