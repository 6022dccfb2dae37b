/* Functions by their own cost. */
#include "base/containers.h"
#include "output/view.h"

static const struct column columns[] = {
    VIEW_COST_COLUMNS,
    {"function", "function", COLUMN_TEXT, 0},
    {NULL, "where", COLUMN_PATH, COLUMN_DIM},
    {"module", NULL, COLUMN_TEXT, 0},
    {"kind", NULL, COLUMN_TEXT, 0},
    {"file", NULL, COLUMN_TEXT, 0},
    {"first_line", NULL, COLUMN_COUNT, 0},
};

size_t view_add_functions(const struct analysis *analysis, const struct view_options *options,
                          struct sheet *sheet, const char *key, const char *title)
{
    const struct display *display = analysis->display;
    const struct cost *costs = analysis->costs.functions;
    uint32_t *ranked = costs_rank(costs, arrlenu(display->functions), options->by_total);
    struct table *table = sheet_table(sheet, key, title, columns, ARRAY_SIZE(columns));
    size_t count = arrlenu(ranked);
    for (size_t i = 0; i < count && i < options->limit; i++) {
        const struct display_function *function = &display->functions[ranked[i]];
        view_cost_cells(table, &costs[ranked[i]], analysis->total);
        table_text(table, function->name);
        view_where_cell(table, function, function->first_line);
        table_text(table, function->module);
        table_text(table, display_kind_name(function));
        table_text(table, function->file);
        table_number(table, function->first_line);
    }
    arrfree(ranked);
    return count;
}

static void build(const struct analysis *analysis, const struct view_options *options,
                  struct sheet *sheet)
{
    view_say_omitted(sheet, view_add_functions(analysis, options, sheet, "rows", NULL),
                     options->limit);
}

static const struct view hotspots = {
    .name = "hotspots",
    .summary = "functions, by self and total cost",
    .rank = 10,
    .omits_idle = true,
    .build = build,
};
REGISTRY_ADD(view, hotspots);
