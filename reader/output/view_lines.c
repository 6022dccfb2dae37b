/* Lines of Python, of libraries too, and then lines of native code. */
#include "base/containers.h"
#include "output/view.h"

static const struct column python_columns[] = {
    VIEW_COST_COLUMNS,
    {"interpreter", "interp.", COLUMN_VALUE, COLUMN_OPTIONAL},
    {"native", "native", COLUMN_VALUE, COLUMN_OPTIONAL},
    {"kernel", "kernel", COLUMN_VALUE, COLUMN_OPTIONAL},
    VIEW_LINE_COLUMNS,
    {"source", "source", COLUMN_TEXT, 0},
    VIEW_CALLEE_COLUMNS,
};

static const struct column native_columns[] = {
    VIEW_COST_COLUMNS,
    VIEW_LINE_COLUMNS,
    {NULL, "function", COLUMN_TEXT, 0},
};

static void add_python(const struct analysis *analysis, const struct view_options *options,
                       struct sheet *sheet)
{
    const struct display *display = analysis->display;
    struct line_costs charged =
        line_costs_top(analysis, CHARGE_PYTHON, options->by_total ? SIZE_MAX : options->limit);
    struct cost *costs = xcalloc(arrlenu(display->lines), sizeof *costs);
    costs[0] = (struct cost){charged.lines[0].self, charged.lines[0].self};
    for (size_t i = 1; i < arrlenu(display->lines); i++)
        if (display->functions[display->lines[i].function].kind == FUNCTION_PYTHON)
            costs[i] = (struct cost){charged.lines[i].self, analysis->costs.lines[i].total};
    uint32_t *ranked = costs_rank(costs, arrlenu(display->lines), options->by_total);
    struct table *table = sheet_table(sheet, "rows", "Python lines, with the native code they call",
                                      python_columns, ARRAY_SIZE(python_columns));
    for (size_t i = 0; i < arrlenu(ranked) && i < options->limit; i++) {
        view_cost_cells(table, &costs[ranked[i]], analysis->total);
        for (size_t domain = 0; domain < DOMAIN_COUNT; domain++)
            table_number(table, charged.lines[ranked[i]].domains[domain]);
        view_line_cells(table, display, ranked[i]);
        view_source_cell(table, display, ranked[i]);
        view_callee_cells(table, display, &charged.lines[ranked[i]]);
    }
    view_say_omitted(sheet, arrlenu(ranked), options->limit);
    arrfree(ranked);
    free(costs);
    line_costs_free(&charged);
}

static void add_native(const struct analysis *analysis, const struct view_options *options,
                       struct sheet *sheet)
{
    const struct display *display = analysis->display;
    struct cost *costs = xcalloc(arrlenu(display->lines), sizeof *costs);
    for (size_t i = 1; i < arrlenu(display->lines); i++)
        if (display->functions[display->lines[i].function].kind == FUNCTION_NATIVE &&
            display->lines[i].line)
            costs[i] = analysis->costs.lines[i];
    uint32_t *ranked = costs_rank(costs, arrlenu(display->lines), options->by_total);
    struct table *table = sheet_table(sheet, "native_lines", "Native lines", native_columns,
                                      ARRAY_SIZE(native_columns));
    for (size_t i = 0; i < arrlenu(ranked) && i < options->limit; i++) {
        view_cost_cells(table, &costs[ranked[i]], analysis->total);
        view_line_cells(table, display, ranked[i]);
        table_text(table, display->functions[display->lines[ranked[i]].function].name);
    }
    view_say_omitted(sheet, arrlenu(ranked), options->limit);
    arrfree(ranked);
    free(costs);
}

static void build(const struct analysis *analysis, const struct view_options *options,
                  struct sheet *sheet)
{
    add_python(analysis, options, sheet);
    add_native(analysis, options, sheet);
}

static const struct view lines = {
    .name = "lines",
    .summary = "lines of Python and of native code",
    .rank = 40,
    .text_rows = 15,
    .omits_idle = true,
    .build = build,
};
REGISTRY_ADD(view, lines);
