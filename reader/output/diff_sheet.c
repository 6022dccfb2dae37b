#include "output/diff_sheet.h"

#include "base/containers.h"
#include "output/view.h"

#define CHANGE_COLUMNS                                                                             \
    {"change", "change", COLUMN_VALUE, COLUMN_SIGNED}, {"old", "old", COLUMN_VALUE, 0},            \
        {"new", "new", COLUMN_VALUE, 0},                                                           \
        {"noise", "noise", COLUMN_VALUE, COLUMN_OPTIONAL | COLUMN_DIM},                            \
    {                                                                                              \
        "beyond_noise", NULL, COLUMN_FLAG, 0                                                       \
    }

static const struct column whole_columns[] = {
    {"change", NULL, COLUMN_VALUE, 0},      {"old", NULL, COLUMN_VALUE, 0},
    {"new", NULL, COLUMN_VALUE, 0},         {"noise", NULL, COLUMN_VALUE, 0},
    {"beyond_noise", NULL, COLUMN_FLAG, 0},
};

static const struct column line_columns[] = {
    CHANGE_COLUMNS,
    VIEW_LINE_COLUMNS,
    {"source", "source", COLUMN_TEXT, 0},
};

static const struct column function_columns[] = {
    CHANGE_COLUMNS,
    {"function", "function", COLUMN_TEXT, 0},
    {NULL, "module", COLUMN_TEXT, COLUMN_DIM},
    {"module", NULL, COLUMN_TEXT, 0},
    {"old_total", NULL, COLUMN_VALUE, 0},
    {"new_total", NULL, COLUMN_VALUE, 0},
};

static void change_cells(struct table *table, const struct change *change)
{
    table_number(table, change_delta(change));
    table_number(table, change->self[SIDE_OLD]);
    table_number(table, change->self[SIDE_NEW]);
    table_number(table, change->noise);
    table_number(table, change_beyond_noise(change));
}

static void line_cells(struct table *table, const struct display *display, uint32_t line,
                       const struct change *change)
{
    (void)change;
    view_line_cells(table, display, line);
    view_source_cell(table, display, line);
}

static void function_cells(struct table *table, const struct display *display, uint32_t index,
                           const struct change *change)
{
    table_text(table, display->functions[index].name);
    table_text(table, display->functions[index].short_module);
    table_text(table, display->functions[index].module);
    table_number(table, change->total[SIDE_OLD]);
    table_number(table, change->total[SIDE_NEW]);
}

static void fill(struct table *table, const struct diff *diff, const struct changes *changes,
                 size_t limit, bool with_noise)
{
    for (size_t i = 0; i < arrlenu(changes->ranked) && i < limit; i++) {
        const struct change *change = &changes->all[changes->ranked[i]];
        if (!with_noise && !change_beyond_noise(change))
            break;
        enum side side = change->index[SIDE_NEW] ? SIDE_NEW : SIDE_OLD;
        change_cells(table, change);
        (changes == &diff->lines ? line_cells : function_cells)(table, diff->sides[side]->display,
                                                                change->index[side], change);
    }
}

static void say_whole(const struct change *whole, struct sheet *sheet)
{
    char percent[32] = "";
    if (whole->self[SIDE_OLD])
        snprintf(percent, sizeof percent, " (%+.1f%%)",
                 100 * (double)change_delta(whole) / (double)whole->self[SIDE_OLD]);
    sheet_say(sheet, "From %s to %s of %s%s, %s the sampling noise of %s.",
              sheet_value(sheet, whole->self[SIDE_OLD]).text,
              sheet_value(sheet, whole->self[SIDE_NEW]).text, sheet->metric->title, percent,
              change_beyond_noise(whole) ? "beyond" : "within",
              sheet_value(sheet, whole->noise).text);
}

struct sheet diff_sheet(const struct diff *diff, size_t limit, bool with_noise)
{
    const struct analysis *new = diff->sides[SIDE_NEW];
    struct sheet sheet = {.view = "diff", .metric = new->query.metric, .total = new->total};
    say_whole(&diff->whole, &sheet);
    change_cells(sheet_table(&sheet, "whole", NULL, whole_columns, ARRAY_SIZE(whole_columns)),
                 &diff->whole);
    struct table *lines = sheet_table(&sheet, "lines", "Lines, with the library code they call",
                                      line_columns, ARRAY_SIZE(line_columns));
    fill(lines, diff, &diff->lines, limit, with_noise);
    struct table *functions = sheet_table(&sheet, "functions", "Functions, by self cost",
                                          function_columns, ARRAY_SIZE(function_columns));
    fill(functions, diff, &diff->functions, limit, with_noise);
    if (!with_noise)
        sheet_say(&sheet, table_rows(lines) || table_rows(functions)
                              ? "Changes within sampling noise are left out; --all shows them."
                              : "No line or function changed beyond sampling noise.");
    return sheet;
}
