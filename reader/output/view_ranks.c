/* Imbalance between the ranks of a parallel job. Without ranks, it compares processes. */
#include "analysis/spread.h"
#include "base/containers.h"
#include "output/view.h"

enum {
    UNEVEN_LINES = 10
};

static const struct column rank_columns[] = {
    {"rank", "rank", COLUMN_ID, 0},
    {"host", "host", COLUMN_TEXT, 0},
    {"pid", "pid", COLUMN_ID, COLUMN_OPTIONAL},
    {"total", "cost", COLUMN_VALUE, 0},
    {"over_mean", "over mean", COLUMN_SHARE, COLUMN_SIGNED},
    VIEW_HOTTEST_COLUMNS,
};

static const struct column line_columns[] = {
    {"excess", "excess", COLUMN_VALUE, 0},      {"mean", "mean", COLUMN_VALUE, 0},
    {"highest", "highest", COLUMN_VALUE, 0},    {"rank", "on rank", COLUMN_ID, 0},
    {"pid", "pid", COLUMN_ID, COLUMN_OPTIONAL}, VIEW_LINE_COLUMNS,
    {"source", "source", COLUMN_TEXT, 0},
};

static const struct process *process_of(const struct profile *profile, const struct group *group)
{
    return &profile->processes[profile->threads[group->thread].process];
}

static void add_ranks(const struct analysis *analysis, const struct spread *spread, size_t limit,
                      struct sheet *sheet)
{
    size_t count = arrlenu(spread->groups);
    int64_t mean = count ? spread->total / (int64_t)count : 0;
    if (mean)
        sheet_say(sheet,
                  "%s of %s on average, from %s to %s. The busiest of %zu has %.2f times the mean.",
                  sheet_value(sheet, mean).text, sheet->metric->title,
                  sheet_value(sheet, spread->groups[count - 1].total).text,
                  sheet_value(sheet, spread->groups[0].total).text, count,
                  (double)spread->groups[0].total / (double)mean);
    struct table *table = sheet_table(sheet, "rows", NULL, rank_columns, ARRAY_SIZE(rank_columns));
    for (size_t i = 0; i < count && i < limit; i++) {
        const struct group *group = &spread->groups[i];
        const struct process *process = process_of(analysis->profile, group);
        view_rank_cell(table, process);
        table_text(table, analysis->profile->strings[process->host]);
        table_number(table, process->pid);
        table_number(table, group->total);
        table_share(table, group->total - mean, mean);
        view_line_cells(table, analysis->display, spread->hottest_line[i].where);
        table_share(table, spread->hottest_line[i].value, group->total);
    }
    view_say_omitted(sheet, count, limit);
}

static void add_uneven_lines(const struct analysis *analysis, const struct spread *spread,
                             size_t limit, struct sheet *sheet)
{
    size_t lines = arrlenu(analysis->display->lines);
    struct cost *excess = xcalloc(lines, sizeof *excess);
    for (size_t i = 0; spread->groups && i < lines; i++)
        excess[i].total =
            spread->busiest_group[i].value - spread->line_totals[i] / arrlen(spread->groups);
    uint32_t *ranked = costs_rank(excess, lines, true);
    struct table *table = sheet_table(sheet, "lines", "Lines that are most uneven", line_columns,
                                      ARRAY_SIZE(line_columns));
    for (size_t i = 0; i < arrlenu(ranked) && i < limit; i++) {
        const struct peak *peak = &spread->busiest_group[ranked[i]];
        const struct process *process = process_of(analysis->profile, &spread->groups[peak->where]);
        table_number(table, excess[ranked[i]].total);
        table_number(table, peak->value - excess[ranked[i]].total);
        table_number(table, peak->value);
        view_rank_cell(table, process);
        table_number(table, process->pid);
        view_line_cells(table, analysis->display, ranked[i]);
        view_source_cell(table, analysis->display, ranked[i]);
    }
    arrfree(ranked);
    free(excess);
}

/* A launcher that was profiled too is no rank, and would drag the mean down. */
static struct sample *samples_of_ranks(const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    struct sample *samples = NULL;
    for (size_t i = 0; i < arrlenu(analysis->samples); i++) {
        const struct thread *thread =
            &profile->threads[profile->events[analysis->samples[i].event].thread];
        if (profile->processes[thread->process].rank >= 0)
            arrput(samples, analysis->samples[i]);
    }
    return samples;
}

static void build(const struct analysis *analysis, const struct view_options *options,
                  struct sheet *sheet)
{
    struct sample *of_ranks = samples_of_ranks(analysis);
    struct spread spread = of_ranks ? spread_new(analysis, of_ranks, "rank")
                                    : spread_new(analysis, analysis->samples, "process");
    if (!of_ranks)
        sheet_say(sheet, "No process has an MPI or Slurm rank, so processes are compared.");
    add_ranks(analysis, &spread, options->limit, sheet);
    add_uneven_lines(analysis, &spread, options->limit == SIZE_MAX ? SIZE_MAX : UNEVEN_LINES,
                     sheet);
    spread_free(&spread);
    arrfree(of_ranks);
}

static const struct view ranks = {
    .name = "ranks",
    .summary = "imbalance between MPI or Slurm ranks",
    .rank = 80,
    .build = build,
};
REGISTRY_ADD(view, ranks);
