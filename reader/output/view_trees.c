/* The call tree, from the roots down and from the hot functions up. */
#include <math.h>

#include "analysis/branches.h"
#include "base/containers.h"
#include "output/view.h"

enum {
    TOP_DOWN_DEPTH = 200,
    BOTTOM_UP_DEPTH = 12,
    DEEPEST_INDENT = 16,
};

static const struct column columns[] = {
    {"id", NULL, COLUMN_COUNT, 0},
    {"parent", NULL, COLUMN_COUNT, 0},
    {"depth", NULL, COLUMN_COUNT, 0},
    {"total", "total", COLUMN_VALUE, 0},
    {"total_share", "share", COLUMN_SHARE, COLUMN_HEAT},
    {"self", NULL, COLUMN_VALUE, 0},
    {NULL, "self", COLUMN_VALUE, 0},
    {NULL, "function", COLUMN_TEXT, 0},
    {NULL, "where", COLUMN_PATH, COLUMN_DIM},
    {"function", NULL, COLUMN_TEXT, 0},
    {"module", NULL, COLUMN_TEXT, 0},
    {"kind", NULL, COLUMN_TEXT, 0},
    {"first_line", NULL, COLUMN_COUNT, 0},
    {"file", NULL, COLUMN_TEXT, 0},
    {"line", NULL, COLUMN_COUNT, 0},
};

/* Mixed stacks are deep, so only a fork indents: an only child stands under its parent. */
struct guides {
    uint32_t forks;   /* on the way to the row, itself included */
    uint32_t pending; /* a bit for each of those that has more branches to come */
};

static void put_name(struct table *table, const struct guides *guides, bool forks, const char *name)
{
    char indent[DEEPEST_INDENT * sizeof "├─"] = "", *end = indent;
    for (uint32_t level = 0; level < guides->forks && level < DEEPEST_INDENT; level++) {
        bool more = guides->pending >> level & 1;
        if (forks && level + 1 == guides->forks)
            end = stpcpy(end, more ? "├ " : "└ ");
        else
            end = stpcpy(end, more ? "│ " : "  ");
    }
    table_format(table, "%s%s", indent, name);
}

static void put_place(struct table *table, const struct display *display,
                      const struct branch *branch)
{
    const struct display_line *line = &display->lines[branch->line];
    const struct display_function *function = &display->functions[line->function];
    uint32_t number = branch->whole ? function->first_line : line->line;
    view_where_cell(table, function, number);
    table_text(table, function->name);
    table_text(table, function->module);
    table_text(table, display_kind_name(function));
    table_number(table, function->first_line);
    table_text(table, function->file);
    table_number(table, number);
}

static void add_tree(const struct analysis *analysis, struct branch *branches, bool show_self,
                     struct sheet *sheet)
{
    const struct display *display = analysis->display;
    struct table *table = sheet_table(sheet, "rows", NULL, columns, ARRAY_SIZE(columns));
    struct guides *guides = xcalloc(arrlenu(branches) + 1, sizeof *guides);
    for (size_t i = 0; i < arrlenu(branches); i++) {
        const struct branch *branch = &branches[i];
        struct guides *own = &guides[i + 1];
        *own = guides[branch->parent];
        bool forks = !branch->last || branch->parent != i;
        if (forks && own->forks < DEEPEST_INDENT)
            own->pending |= (uint32_t)!branch->last << own->forks;
        own->forks += forks;
        table_number(table, (int64_t)i + 1);
        table_number(table, branch->parent);
        table_number(table, branch->depth);
        table_number(table, branch->cost.total);
        table_share(table, branch->cost.total, analysis->total);
        table_number(table, branch->cost.self);
        table_nonzero(table, show_self ? branch->cost.self : 0);
        put_name(table, own, forks, display->functions[display->lines[branch->line].function].name);
        put_place(table, display, branch);
    }
    free(guides);
    arrfree(branches);
}

static struct branch_limits limits_for(const struct analysis *analysis,
                                       const struct view_options *options, size_t usual_depth)
{
    return (struct branch_limits){
        .smallest = (int64_t)ceil(fmin(options->min_share, 1) * (double)analysis->total),
        .depth = options->max_depth ? options->max_depth : usual_depth,
    };
}

static void say_limits(const struct view_options *options, struct branch_limits limits,
                       struct sheet *sheet)
{
    if (sheet->is_live)
        return;
    if (limits.depth != SIZE_MAX)
        sheet_say(sheet, "Branches of %g%% or more (--min-percent), up to %zu levels (--depth).",
                  options->min_share * 100, limits.depth);
    else if (options->min_share > 0)
        sheet_say(sheet, "Branches of %g%% or more (--min-percent).", options->min_share * 100);
}

static void build_top_down(const struct analysis *analysis, const struct view_options *options,
                           struct sheet *sheet)
{
    struct branch_limits limits = limits_for(analysis, options, TOP_DOWN_DEPTH);
    add_tree(analysis, branches_top_down(analysis, limits), true, sheet);
    say_limits(options, limits, sheet);
}

static void build_bottom_up(const struct analysis *analysis, const struct view_options *options,
                            struct sheet *sheet)
{
    struct branch_limits limits = limits_for(analysis, options, BOTTOM_UP_DEPTH);
    add_tree(analysis, branches_bottom_up(analysis, limits), false, sheet);
    say_limits(options, limits, sheet);
}

static const struct view top_down = {
    .name = "top-down",
    .summary = "the call tree, each caller above what it calls",
    .rank = 20,
    .build = build_top_down,
};
REGISTRY_ADD(view, top_down);

static const struct view bottom_up = {
    .name = "bottom-up",
    .summary = "the hottest functions, each above its callers",
    .rank = 30,
    .build = build_bottom_up,
};
REGISTRY_ADD(view, bottom_up);
