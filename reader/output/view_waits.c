/* Who waited, where, and for whom. */
#include <inttypes.h>
#include <sys/param.h>

#include "analysis/sites.h"
#include "analysis/states.h"
#include "analysis/tally.h"
#include "base/containers.h"
#include "output/view.h"
#include "output/view_pools.h"

#define SMALLEST_SHARE 0.001 /* of the top row, in text */
#define TEXT_STEPS 10
#define DATA_STEPS 100

#define NATIVE_COLUMNS(prefix)                                                                     \
    {NULL, "", COLUMN_TEXT, COLUMN_BELOW | COLUMN_DIM},                                            \
        {prefix "native_function", NULL, COLUMN_TEXT, 0},                                          \
        {prefix "native_file", NULL, COLUMN_TEXT, 0},                                              \
    {                                                                                              \
        prefix "native_line", NULL, COLUMN_COUNT, 0                                                \
    }

static const struct column wait_columns[] = {
    {"total", "waited", COLUMN_TIME, 0},
    {"state", "for", COLUMN_TEXT, 0},
    {"threads", "threads", COLUMN_COUNT, COLUMN_OPTIONAL},
    VIEW_LINE_COLUMNS,
    {"source", "source", COLUMN_TEXT, 0},
    NATIVE_COLUMNS(""),
};

static const struct column blame_columns[] = {
    {"total", "waited", COLUMN_TIME, 0},
    {"state", "for", COLUMN_TEXT, 0},
    VIEW_LINE_COLUMNS,
    {"cause_thread", "because of", COLUMN_TEXT, 0},
    {"cause_tid", NULL, COLUMN_ID, 0},
    {"cause_threads", NULL, COLUMN_COUNT, 0},
    {NULL, "at", COLUMN_PATH, 0},
    {"cause_function", NULL, COLUMN_TEXT, 0},
    {"cause_first_line", NULL, COLUMN_COUNT, 0},
    {"cause_file", NULL, COLUMN_TEXT, 0},
    {"cause_line", NULL, COLUMN_COUNT, 0},
    {"cause_source", "source", COLUMN_TEXT, 0},
    NATIVE_COLUMNS("cause_"),
};

static const struct column thread_columns[] = {
    {"pid", NULL, COLUMN_ID, 0},
    {"tid", "tid", COLUMN_ID, COLUMN_OPTIONAL},
    {"name", "thread", COLUMN_TEXT, 0},
    {"life", "life", COLUMN_TIME, COLUMN_OPTIONAL},
    {"running", "running", COLUMN_TIME, 0},
    {"ready", "ready", COLUMN_TIME, 0},
    {"gil", "GIL", COLUMN_TIME, 0},
    {"lock", "lock", COLUMN_TIME, 0},
    {"io", "I/O", COLUMN_TIME, 0},
    {"sleep", "asleep", COLUMN_TIME, 0},
    {"idle", "idle", COLUMN_TIME, 0},
    {"holding_gil", "held GIL", COLUMN_TIME, COLUMN_OPTIONAL},
};

static const struct column step_columns[] = {
    {"until", "until", COLUMN_TIME, 0},
    {"busy_cores", "busy cores", COLUMN_REAL, 0},
    {"gil_held", "GIL held", COLUMN_SHARE, COLUMN_HEAT},
    {"gil_waiters", "threads waiting for it", COLUMN_REAL, 0},
};

static const struct event *event_of(const struct analysis *analysis, size_t sample)
{
    return &analysis->profile->events[analysis->samples[sample].event];
}

static bool is_shown(const struct tally_row *rows, size_t index, size_t limit)
{
    return index < arrlenu(rows) && index < limit &&
           (limit == SIZE_MAX ||
            (double)rows[index].total >= SMALLEST_SHARE * (double)rows[0].total);
}

static void native_cells(struct table *table, const struct display *display, uint32_t index)
{
    const struct display_line *line = &display->lines[index];
    const struct display_function *function = &display->functions[line->function];
    if (!index)
        table_blank(table);
    else if (line->line)
        table_format(table, "└ in %s (%s:%" PRIu32 ")", function->name, line->short_file,
                     line->line);
    else
        table_format(table, "└ in %s", function->name);
    table_text(table, function->name);
    table_text(table, line->file);
    table_nonzero(table, line->line);
}

static void add_waits(const struct analysis *analysis, const struct site *sites, size_t limit,
                      struct sheet *sheet)
{
    struct tally tally = {0};
    for (size_t i = 0; i < arrlenu(analysis->samples); i++) {
        const struct event *event = event_of(analysis, i);
        struct site site = sites[analysis->samples[i].node];
        if (event->kind >= EVENT_GIL_WAIT && event->kind < EVENT_IDLE)
            tally_add(&tally, (struct tally_key){{event->kind, site.line, site.native}},
                      event->thread, analysis->samples[i].value);
    }
    struct tally_row *rows = tally_finish(&tally);
    struct table *table =
        sheet_table(sheet, "waits", "Where threads waited", wait_columns, ARRAY_SIZE(wait_columns));
    for (size_t i = 0; is_shown(rows, i, limit); i++) {
        const uint32_t *key = rows[i].key.part;
        table_number(table, rows[i].total);
        table_text(table, states_key(key[0]));
        table_number(table, rows[i].member_count);
        view_line_cells(table, analysis->display, key[1]);
        view_source_cell(table, analysis->display, key[1]);
        native_cells(table, analysis->display, key[2]);
    }
    arrfree(rows);
}

static void cause_cells(struct table *table, const struct analysis *analysis,
                        const struct tally_row *row)
{
    const struct profile *profile = analysis->profile;
    const struct thread *thread = &profile->threads[row->top_member];
    if (row->member_count > 1)
        table_format(table, "%s +%" PRIu32, profile->strings[thread->name], row->member_count - 1);
    else
        table_text(table, profile->strings[thread->name]);
    table_number(table, thread->tid);
    table_number(table, row->member_count);
    view_line_cells(table, analysis->display, row->key.part[2]);
    view_source_cell(table, analysis->display, row->key.part[2]);
    native_cells(table, analysis->display, row->key.part[3]);
}

static void add_blame(const struct analysis *analysis, const struct site *sites, size_t limit,
                      struct sheet *sheet)
{
    struct tally tally = {0};
    for (size_t i = 0; i < arrlenu(analysis->samples); i++) {
        const struct event *event = event_of(analysis, i);
        if (!event->cause_stack || event->kind >= STATES_COUNT)
            continue;
        struct site cause = sites[display_map(analysis->display, event->cause_stack)];
        struct tally_key key = {
            {event->kind, sites[analysis->samples[i].node].line, cause.line, cause.native}};
        tally_add(&tally, key, event->cause_thread, analysis->samples[i].value);
    }
    struct tally_row *rows = tally_finish(&tally);
    struct table *table =
        sheet_table(sheet, "blame", "Who held the GIL, or ended the wait for a lock", blame_columns,
                    ARRAY_SIZE(blame_columns));
    for (size_t i = 0; is_shown(rows, i, limit); i++) {
        table_number(table, rows[i].total);
        table_text(table, states_key(rows[i].key.part[0]));
        view_line_cells(table, analysis->display, rows[i].key.part[1]);
        cause_cells(table, analysis, &rows[i]);
    }
    arrfree(rows);
}

struct thread_states {
    int64_t ns[STATES_COUNT]; /* running is all under EVENT_KERNEL */
    int64_t holding_gil_ns;
};

static void thread_cells(struct table *table, const struct profile *profile,
                         const struct thread *thread, const struct thread_states *states)
{
    bool has_life = thread->start_ns > 0 && thread->end_ns > thread->start_ns;
    table_number(table, profile->processes[thread->process].pid);
    table_number(table, thread->tid);
    table_text(table, profile->strings[thread->name]);
    table_nonzero(table, has_life ? thread->end_ns - thread->start_ns : 0);
    for (int kind = EVENT_KERNEL; kind < STATES_COUNT; kind++)
        table_nonzero(table, states->ns[kind]);
    table_nonzero(table, states->holding_gil_ns);
}

/* Ranked by the time that they were not idle. */
static void add_threads(const struct analysis *analysis, size_t limit, struct sheet *sheet)
{
    const struct profile *profile = analysis->profile;
    struct thread_states *states = xcalloc(arrlenu(profile->threads), sizeof *states);
    struct cost *costs = xcalloc(arrlenu(profile->threads), sizeof *costs);
    for (size_t i = 0; i < arrlenu(analysis->samples); i++) {
        const struct event *event = event_of(analysis, i);
        int64_t value = analysis->samples[i].value;
        if (event->kind >= STATES_COUNT)
            continue;
        states[event->thread].ns[MAX(event->kind, EVENT_KERNEL)] += value;
        states[event->thread].holding_gil_ns += event->flags & EVENT_HOLDS_GIL ? value : 0;
        costs[event->thread].self += event->kind == EVENT_IDLE ? 0 : value;
        costs[event->thread].total += value;
    }
    uint32_t *ranked = costs_rank(costs, arrlenu(profile->threads), false);
    struct table *table = sheet_table(sheet, "threads", "Each thread's time", thread_columns,
                                      ARRAY_SIZE(thread_columns));
    for (size_t i = 0; i < arrlenu(ranked) && i < limit; i++)
        thread_cells(table, profile, &profile->threads[ranked[i]], &states[ranked[i]]);
    view_say_omitted(sheet, arrlenu(ranked), limit);
    arrfree(ranked);
    free(costs);
    free(states);
}

struct step {
    int64_t running_ns, holding_ns, waiting_ns;
};

/* A sample that --since or --until has cut is placed by its end. */
static int64_t end_of(const struct analysis *analysis, size_t sample)
{
    int64_t until_ns = analysis->query.filter.until_ns ?: INT64_MAX / 2;
    return MAX(MIN(event_of(analysis, sample)->time_ns, until_ns), 0);
}

static void spread_over(struct step *steps, int64_t step_ns, const struct event *event,
                        int64_t from_ns, int64_t until_ns)
{
    for (int64_t i = from_ns / step_ns; i * step_ns < until_ns; i++) {
        int64_t part_ns = MIN(until_ns, (i + 1) * step_ns) - MAX(from_ns, i * step_ns);
        steps[i].running_ns += event->kind <= EVENT_KERNEL ? part_ns : 0;
        steps[i].holding_ns += event->flags & EVENT_HOLDS_GIL ? part_ns : 0;
        steps[i].waiting_ns += event->kind == EVENT_GIL_WAIT ? part_ns : 0;
    }
}

static size_t count_gils(const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    bool *has_gil = xcalloc(arrlenu(profile->processes), sizeof *has_gil);
    size_t count = 0;
    for (size_t i = 0; i < arrlenu(analysis->samples); i++) {
        const struct event *event = event_of(analysis, i);
        process_id process = profile->threads[event->thread].process;
        if (event->flags & EVENT_HOLDS_GIL && !has_gil[process]) {
            has_gil[process] = true;
            count++;
        }
    }
    free(has_gil);
    return count;
}

static void add_steps(const struct analysis *analysis, int64_t count, struct sheet *sheet)
{
    int64_t start_ns = INT64_MAX, end_ns = 0;
    for (size_t i = 0; i < arrlenu(analysis->samples); i++) {
        start_ns = MIN(start_ns, end_of(analysis, i) - analysis->samples[i].value);
        end_ns = MAX(end_ns, end_of(analysis, i));
    }
    int64_t step_ns = (end_ns - start_ns) / count + 1;
    struct step steps[DATA_STEPS] = {0};
    for (size_t i = 0; i < arrlenu(analysis->samples); i++) {
        int64_t until_ns = end_of(analysis, i) - start_ns;
        spread_over(steps, step_ns, event_of(analysis, i), until_ns - analysis->samples[i].value,
                    until_ns);
    }
    struct table *table = sheet_table(sheet, "steps", "Cores and the GIL over time", step_columns,
                                      ARRAY_SIZE(step_columns));
    for (int64_t i = 0; i < count; i++) {
        table_number(table, (i + 1) * step_ns);
        table_real(table, (double)steps[i].running_ns / (double)step_ns);
        table_share(table, steps[i].holding_ns, step_ns);
        table_real(table, (double)steps[i].waiting_ns / (double)step_ns);
    }
    size_t gils = count_gils(analysis);
    if (gils > 1)
        sheet_say(sheet, "Each of %zu processes has its own GIL, so up to %zu00%% can be held.",
                  gils, gils);
}

static void say_totals(const struct analysis *analysis, struct sheet *sheet)
{
    int64_t ns[EVENT_KIND_COUNT] = {0};
    for (size_t i = 0; i < arrlenu(analysis->samples); i++)
        ns[MAX(event_of(analysis, i)->kind, EVENT_KERNEL)] += analysis->samples[i].value;
    char *parts = xstrdup("");
    for (int kind = EVENT_KERNEL; kind < EVENT_IDLE; kind++)
        if (ns[kind])
            parts = reconcat(parts, parts, *parts ? ", " : "", quantity_time(ns[kind]).text, " ",
                             states_title(kind), NULL);
    if (*parts)
        sheet_say(sheet, "Threads spent %s.", parts);
    view_say_idle(sheet, ns[EVENT_IDLE]);
    free(parts);
}

static void build(const struct analysis *analysis, const struct view_options *options,
                  struct sheet *sheet)
{
    say_totals(analysis, sheet);
    view_add_pools(analysis, options->limit, sheet);
    for (size_t i = 0; i < arrlenu(analysis->samples); i++)
        if (event_of(analysis, i)->cause_stack)
            display_map(analysis->display, event_of(analysis, i)->cause_stack);
    struct site *sites = sites_new(analysis->display);
    add_waits(analysis, sites, options->limit, sheet);
    add_blame(analysis, sites, options->limit, sheet);
    free(sites);
    add_threads(analysis, options->limit, sheet);
    if (analysis->total)
        add_steps(analysis, options->limit == SIZE_MAX ? DATA_STEPS : TEXT_STEPS, sheet);
}

static const struct view waits = {
    .name = "waits",
    .summary = "who waited, where, and for whom (needs --wall)",
    .rank = 62,
    .metric = &metrics[METRIC_WALL],
    .text_rows = 10,
    .build = build,
};
REGISTRY_ADD(view, waits);
