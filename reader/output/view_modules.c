/* Shared libraries, Python packages and the user's files. */
#include "base/index.h"
#include "output/view.h"

static const struct column columns[] = {
    VIEW_COST_COLUMNS,
    {"kind", "kind", COLUMN_TEXT, COLUMN_DIM},
    {"module", "module", COLUMN_PATH, 0},
};

static void build(const struct analysis *analysis, const struct view_options *options,
                  struct sheet *sheet)
{
    const struct display_function *functions = analysis->display->functions;
    uint32_t *sets = xcalloc(arrlenu(functions), sizeof *sets);
    char **names = xcalloc(arrlenu(functions), sizeof *names);
    struct index index = {0};
    /* A module goes by the number of its first function. */
    for (size_t i = 1; i < arrlenu(functions); i++) {
        names[i] = (char *)(*functions[i].module ? functions[i].module : functions[i].name);
        sets[i] = index_find_string(&index, names, names[i], i);
    }
    struct cost *costs = analysis_sum_sets(analysis, sets, arrlenu(functions));
    uint32_t *ranked = costs_rank(costs, arrlenu(functions), options->by_total);
    struct table *table = sheet_table(sheet, "rows", NULL, columns, ARRAY_SIZE(columns));
    for (size_t i = 0; i < arrlenu(ranked) && i < options->limit; i++) {
        view_cost_cells(table, &costs[ranked[i]], analysis->total);
        table_text(table, display_kind_name(&functions[ranked[i]]));
        table_text(table, names[ranked[i]]);
    }
    view_say_omitted(sheet, arrlenu(ranked), options->limit);
    arrfree(ranked);
    free(costs);
    index_free(&index);
    free(names);
    free(sets);
}

static const struct view modules = {
    .name = "modules",
    .summary = "shared libraries, Python packages and your files",
    .rank = 50,
    .build = build,
};
REGISTRY_ADD(view, modules);
