/* The answer first: the user's own lines, then functions, then how far to trust them. */
#include "base/containers.h"
#include "base/text.h"
#include "output/quality_text.h"
#include "output/view.h"
#include "output/view_memory.h"
#include "output/view_pools.h"

/* Smaller lines would only be noise beside the answer. */
#define SMALLEST_SHARE 0.005
/* From here on, missing symbols are worth a word. */
#define UNNAMED_SHARE 0.1

enum {
    WIDEST_COMMAND = 60,
    BRIEF_LINES = 5,
    BRIEF_FUNCTIONS = 3,
};

static const struct column line_columns[] = {
    {"self", "cost", COLUMN_VALUE, 0},
    {"self_share", "share", COLUMN_SHARE, COLUMN_HEAT},
    VIEW_LINE_COLUMNS,
    {"source", "source", COLUMN_TEXT, 0},
    VIEW_CALLEE_COLUMNS,
    {"threads", NULL, COLUMN_COUNT, 0},
};

static const struct column quality_columns[] = {
    {"seen", NULL, COLUMN_TIME, 0},        {"used", NULL, COLUMN_TIME, 0},
    {"samples", NULL, COLUMN_COUNT, 0},    {"lost", NULL, COLUMN_COUNT, 0},
    {"native_cut", NULL, COLUMN_COUNT, 0}, {"python_cut", NULL, COLUMN_COUNT, 0},
};

/* ", on 3 threads of 2 processes", or nothing for one thread. To be freed. */
static char *describe_threads(const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    bool *has_thread = xcalloc(arrlenu(profile->threads), sizeof(bool));
    bool *has_process = xcalloc(arrlenu(profile->processes), sizeof(bool));
    size_t threads = 0, processes = 0;
    for (size_t i = 0; i < arrlenu(analysis->samples); i++) {
        thread_id thread = profile->events[analysis->samples[i].event].thread;
        threads += !has_thread[thread];
        processes += !has_process[profile->threads[thread].process];
        has_thread[thread] = has_process[profile->threads[thread].process] = true;
    }
    free(has_thread);
    free(has_process);
    if (processes > 1)
        return xasprintf(", on %zu threads of %zu processes", threads, processes);
    return threads > 1 ? xasprintf(", on %zu threads", threads) : xstrdup("");
}

static void say_headline(const struct analysis *analysis, const struct quality *quality,
                         struct sheet *sheet)
{
    const struct profile *profile = analysis->profile;
    char *printable = text_printable(profile->strings[quality_first_process(profile)->command]);
    const char *program = printable;
    for (const char *at = printable; *printable != '\'' && *at && *at != ' '; at++)
        if (*at == '/')
            program = at + 1;
    char *command = text_fit(program, WIDEST_COMMAND, TEXT_CUT_END);
    char *threads = describe_threads(analysis);
    bool whole = filter_is_empty(&analysis->query.filter);
    sheet_say(sheet, "%s: %s of %s%s in a run of %s%s.", command,
              sheet_value(sheet, analysis->total).text, sheet->metric->title,
              whole ? "" : " selected", quantity_time(quality->end_ns - quality->start_ns).text,
              threads);
    free(printable);
    free(command);
    free(threads);
}

static void say_domains(const struct analysis *analysis, const struct line_costs *costs,
                        struct sheet *sheet)
{
    double percent[DOMAIN_COUNT] = {0};
    for (size_t i = 0; i < arrlenu(costs->ranked); i++)
        for (size_t domain = 0; domain < DOMAIN_COUNT; domain++)
            percent[domain] += 100 * (double)costs->lines[costs->ranked[i]].domains[domain] /
                               (double)analysis->total;
    sheet_say(sheet, "%.0f%% in the interpreter, %.0f%% in native code, %.0f%% in the kernel.",
              percent[DOMAIN_INTERPRETER], percent[DOMAIN_NATIVE], percent[DOMAIN_KERNEL]);
}

static size_t count_shown(const struct analysis *analysis, const struct line_costs *costs,
                          size_t limit)
{
    double smallest = limit == SIZE_MAX ? 0 : SMALLEST_SHARE * (double)analysis->total;
    size_t count = 0;
    while (count < arrlenu(costs->ranked) && count < limit &&
           (!count || (double)costs->lines[costs->ranked[count]].self >= smallest))
        count++;
    return count;
}

/* Returns whether it has shown Python lines, and all of them are libraries'. */
static bool add_lines(const struct analysis *analysis, const struct line_costs *costs, size_t limit,
                      struct sheet *sheet)
{
    const struct display *display = analysis->display;
    size_t count = count_shown(analysis, costs, limit);
    bool any_python = false, any_own = false;
    for (size_t i = 0; i < count; i++) {
        any_python |= costs->ranked[i] != 0;
        any_own |= display->functions[display->lines[costs->ranked[i]].function].own;
    }
    struct table *table = sheet_table(
        sheet, "lines",
        any_own ? "Hottest lines of your code, with the library code they call" : "Hottest lines",
        line_columns, ARRAY_SIZE(line_columns));
    for (size_t i = 0; i < count; i++) {
        uint32_t line = costs->ranked[i];
        const struct line_cost *cost = &costs->lines[line];
        table_number(table, cost->self);
        table_share(table, cost->self, analysis->total);
        view_line_cells(table, display, line);
        view_source_cell(table, display, line);
        view_callee_cells(table, display, cost);
        table_number(table, cost->threads);
    }
    return any_python && !any_own;
}

static void say_unnamed(const struct analysis *analysis, struct sheet *sheet)
{
    const struct profile *profile = analysis->profile;
    const struct display_function *functions = analysis->display->functions;
    int64_t *by_module = xcalloc(arrlenu(profile->modules), sizeof *by_module);
    int64_t unnamed = 0;
    module_id worst = 0;
    for (size_t i = 1; i < arrlenu(functions); i++) {
        module_id module = functions[i].source_module;
        if (!functions[i].unnamed || !module || profile->modules[module].flags & MODULE_ANONYMOUS)
            continue;
        unnamed += analysis->costs.functions[i].self;
        by_module[module] += analysis->costs.functions[i].self;
        worst = by_module[module] > by_module[worst] ? module : worst;
    }
    free(by_module);
    if ((double)unnamed > UNNAMED_SHARE * (double)analysis->total)
        sheet_say(sheet,
                  "%.0f%% is in code without symbols, above all %s. To name it, install its debug "
                  "symbols before recording, or pass --debug-search-dir.",
                  100 * (double)unnamed / (double)analysis->total,
                  lbasename(profile->strings[profile->modules[worst].path]));
}

static void add_quality(const struct quality *quality, struct sheet *sheet)
{
    struct table *table =
        sheet_table(sheet, "quality", NULL, quality_columns, ARRAY_SIZE(quality_columns));
    table_number(table, quality->seen_ns);
    table_number(table, quality->counters[COUNTER_CPU_NS]);
    table_number(table, quality->samples);
    table_number(table, quality->counters[COUNTER_LOST]);
    table_number(table, quality->counters[COUNTER_NATIVE_CUT]);
    table_number(table, quality->counters[COUNTER_PYTHON_CUT]);
}

static void build(const struct analysis *analysis, const struct view_options *options,
                  struct sheet *sheet)
{
    bool is_whole = !sheet->group && !sheet->is_live;
    struct quality quality = {0};
    if (is_whole) {
        quality = quality_measure(analysis->profile);
        say_headline(analysis, &quality, sheet);
    }
    size_t lines = options->brief ? BRIEF_LINES : options->limit;
    struct line_costs costs = line_costs_top(analysis, CHARGE_OWN, lines);
    if (analysis->total && sheet->metric == &metrics[METRIC_CPU])
        say_domains(analysis, &costs, sheet);
    bool all_installed = add_lines(analysis, &costs, lines, sheet);
    if (all_installed && is_whole && !options->brief && !analysis->query.display.own)
        sheet_say(sheet, "All of these are in installed code. If a package is yours, --own PACKAGE "
                         "charges its lines with the libraries that they call.");
    line_costs_free(&costs);
    if (is_whole && sheet->metric->unit == UNIT_NS)
        view_add_memory(analysis, options->brief ? BRIEF_FUNCTIONS : options->limit, sheet);
    view_add_pools(analysis, options->brief ? BRIEF_FUNCTIONS : options->limit, sheet);
    struct view_options functions = *options;
    functions.limit = options->brief ? BRIEF_FUNCTIONS : options->limit;
    view_add_functions(analysis, &functions, sheet, "functions", "Hottest functions");
    if (is_whole) {
        add_quality(&quality, sheet);
        quality_say(analysis->profile, &quality, sheet);
        if (!options->brief)
            say_unnamed(analysis, sheet);
    }
}

static const struct view summary = {
    .name = "summary",
    .summary = "your hottest lines, then functions (the default)",
    .rank = 0,
    .text_rows = 10,
    .omits_idle = true,
    .build = build,
};
REGISTRY_ADD(view, summary);
