/* Threads and processes, each with its hottest line. */
#include "analysis/spread.h"
#include "base/containers.h"
#include "output/view.h"

static const struct column thread_columns[] = {
    {"total", "cost", COLUMN_VALUE, 0},         {"total_share", "share", COLUMN_SHARE, COLUMN_HEAT},
    {"pid", "pid", COLUMN_ID, COLUMN_OPTIONAL}, {"tid", "tid", COLUMN_ID, 0},
    {"name", "thread", COLUMN_TEXT, 0},         VIEW_HOTTEST_COLUMNS,
};

static const struct column process_columns[] = {
    {"total", "cost", COLUMN_VALUE, 0},
    {"total_share", "share", COLUMN_SHARE, COLUMN_HEAT},
    {"pid", "pid", COLUMN_ID, 0},
    {"parent_pid", "parent", COLUMN_ID, COLUMN_OPTIONAL},
    {"rank", "rank", COLUMN_ID, COLUMN_OPTIONAL},
    {"host", "host", COLUMN_TEXT, COLUMN_OPTIONAL},
    {"command", "command", COLUMN_TEXT, 0},
    VIEW_HOTTEST_COLUMNS,
};

static void thread_cells(struct table *table, const struct profile *profile,
                         const struct thread *thread)
{
    table_number(table, profile->processes[thread->process].pid);
    table_number(table, thread->tid);
    table_text(table, profile->strings[thread->name]);
}

static void process_cells(struct table *table, const struct profile *profile,
                          const struct thread *thread)
{
    const struct process *process = &profile->processes[thread->process];
    table_number(table, process->pid);
    table_number(table, process->parent_pid);
    view_rank_cell(table, process);
    table_text(table, profile->strings[process->host]);
    table_text(table, profile->strings[process->command]);
}

static void add_tasks(const struct analysis *analysis, size_t limit, struct sheet *sheet,
                      bool threads)
{
    const struct profile *profile = analysis->profile;
    struct spread spread = spread_new(analysis, analysis->samples, threads ? "thread" : "process");
    struct table *table =
        threads ? sheet_table(sheet, "rows", NULL, thread_columns, ARRAY_SIZE(thread_columns))
                : sheet_table(sheet, "rows", NULL, process_columns, ARRAY_SIZE(process_columns));
    for (size_t i = 0; i < arrlenu(spread.groups) && i < limit; i++) {
        const struct group *group = &spread.groups[i];
        table_number(table, group->total);
        table_share(table, group->total, analysis->total);
        (threads ? thread_cells : process_cells)(table, profile, &profile->threads[group->thread]);
        view_line_cells(table, analysis->display, spread.hottest_line[i].where);
        table_share(table, spread.hottest_line[i].value, group->total);
    }
    view_say_omitted(sheet, arrlenu(spread.groups), limit);
    spread_free(&spread);
}

static void build_threads(const struct analysis *analysis, const struct view_options *options,
                          struct sheet *sheet)
{
    add_tasks(analysis, options->limit, sheet, true);
}

static void build_processes(const struct analysis *analysis, const struct view_options *options,
                            struct sheet *sheet)
{
    add_tasks(analysis, options->limit, sheet, false);
}

static const struct view threads = {
    .name = "threads",
    .summary = "threads, each with its hottest line",
    .rank = 60,
    .build = build_threads,
};
REGISTRY_ADD(view, threads);

static const struct view processes = {
    .name = "processes",
    .summary = "processes, each with its hottest line",
    .rank = 61,
    .build = build_processes,
};
REGISTRY_ADD(view, processes);
