/* An event loop's time: the coroutines that compute, those that wait, and what blocks the loop. */
#include <inttypes.h>

#include "analysis/tally.h"
#include "base/containers.h"
#include "output/view.h"

#define CHAIN_SHOWN_MAX 32

#define CHAIN_COLUMNS                                                                              \
    {"task", "task", COLUMN_TEXT, 0}, {"tasks", "tasks", COLUMN_COUNT, COLUMN_OPTIONAL},           \
        VIEW_LINE_COLUMNS, {"source", "source", COLUMN_TEXT, 0},                                   \
    {                                                                                              \
        "chain", "", COLUMN_TEXT, COLUMN_BELOW | COLUMN_DIM                                        \
    }

static const struct column step_columns[] = {{"total", "time", COLUMN_TIME, 0}, CHAIN_COLUMNS};
static const struct column await_columns[] = {{"total", "waited", COLUMN_TIME, 0}, CHAIN_COLUMNS};

struct loop_view {
    const struct analysis *analysis;
    uint32_t *charged; /* by node */
    uint32_t *steps;   /* by node: its innermost Python node inside a loop's callback, or 0 */
};

static bool is_asyncio(const struct display_function *function)
{
    return strstr(function->file, "/asyncio/") != NULL;
}

/* A loop that is not written in Python shows no frame between the runner and its callbacks. */
static bool starts_step(const struct display_function *caller,
                        const struct display_function *function)
{
    return is_asyncio(caller) &&
           (strcmp(caller->name, "Handle._run") == 0 ||
            (strcmp(caller->name, "Runner.run") == 0 && !is_asyncio(function)));
}

static uint32_t *find_steps(const struct display *display)
{
    uint32_t *steps = xcalloc(arrlenu(display->nodes), sizeof *steps);
    uint32_t *pythons = xcalloc(arrlenu(display->nodes), sizeof *pythons);
    for (uint32_t node = 1; node < arrlenu(display->nodes); node++) {
        uint32_t parent = display->nodes[node].parent;
        const struct display_function *function = display_function_at(display, node);
        bool is_python = function->kind == FUNCTION_PYTHON;
        pythons[node] = is_python ? node : pythons[parent];
        steps[node] = steps[parent];
        if (is_python &&
            (steps[parent] || starts_step(display_function_at(display, pythons[parent]), function)))
            steps[node] = node;
    }
    free(pythons);
    return steps;
}

/* The line of the user's that `node` is charged to, and the Python functions that lead to it. */
static void chain_cells(const struct loop_view *view, struct table *table, uint32_t node)
{
    const struct display *display = view->analysis->display;
    view_line_cells(table, display, view->charged[node]);
    view_source_cell(table, display, view->charged[node]);
    char *chain = xstrdup("");
    bool is_step = view->steps[node];
    for (int shown = 0; node && (!is_step || view->steps[node]) && shown < CHAIN_SHOWN_MAX;
         node = display->nodes[node].parent) {
        const struct display_function *function = display_function_at(display, node);
        if (function->kind == FUNCTION_PYTHON)
            chain = reconcat(chain, function->name, shown++ ? " > " : "", chain, NULL);
    }
    table_text(table, chain);
    free(chain);
}

/* A row's key is a node or a line, and a task. Those that were given no name share a row. */
struct task_tally {
    struct tally tasks, nodes; /* the same rows, with these as their members */
};

static void add_sample(struct task_tally *tally, const struct profile *profile,
                       const struct sample *sample, uint32_t place, uint32_t node)
{
    label_id label = profile_label_find(profile, profile->events[sample->event].labels, LABEL_TASK);
    string_id task = profile->labels[label].value;
    struct tally_key key = {
        {place, profile_label_is_unnamed_task(profile, label) ? UINT32_MAX : task}};
    tally_add(&tally->tasks, key, task, sample->value);
    tally_add(&tally->nodes, key, node, sample->value);
}

/* Each row has the chain that had most of its time. Returns how many there are. */
static size_t add_rows(const struct loop_view *view, struct task_tally *tally, size_t limit,
                       struct table *table)
{
    struct tally_row *tasks = tally_finish(&tally->tasks);
    struct tally_row *nodes = tally_finish(&tally->nodes);
    size_t count = arrlenu(tasks);
    for (size_t i = 0; i < count && i < limit; i++) {
        string_id task = tasks[i].top_member;
        table_number(table, tasks[i].total);
        table_text(table,
                   tasks[i].member_count > 1 ? "Task-*" : view->analysis->profile->strings[task]);
        table_number(table, task ? tasks[i].member_count : 0);
        chain_cells(view, table, nodes[i].top_member);
    }
    arrfree(tasks);
    arrfree(nodes);
    return count;
}

static void add_steps(const struct loop_view *view, bool of_cpu, size_t limit, struct sheet *sheet)
{
    const struct analysis *analysis = view->analysis;
    uint32_t kinds =
        of_cpu ? metrics[METRIC_CPU].kinds
               : metrics[METRIC_WALL].kinds & ~metrics[METRIC_CPU].kinds & ~KIND_BIT(EVENT_READY);
    struct task_tally tally = {0};
    for (size_t i = 0; i < arrlenu(analysis->samples); i++) {
        const struct sample *sample = &analysis->samples[i];
        uint32_t step = view->steps[sample->node];
        if (step && kinds & KIND_BIT(analysis->profile->events[sample->event].kind))
            add_sample(&tally, analysis->profile, sample, view->charged[step], step);
    }
    add_rows(view, &tally, limit,
             sheet_table(sheet, of_cpu ? "cpu" : "blocking",
                         of_cpu ? "Lines that held up the loop by computing"
                                : "Lines that blocked the loop by waiting",
                         step_columns, ARRAY_SIZE(step_columns)));
}

static size_t add_awaits(const struct loop_view *view, size_t limit, struct sheet *sheet)
{
    const struct analysis *analysis = view->analysis;
    struct task_tally tally = {0};
    for (size_t i = 0; i < arrlenu(analysis->samples); i++) {
        const struct sample *sample = &analysis->samples[i];
        if (analysis->profile->events[sample->event].kind == EVENT_AWAIT)
            add_sample(&tally, analysis->profile, sample, sample->node, sample->node);
    }
    return add_rows(view, &tally, limit,
                    sheet_table(sheet, "awaits", "Where tasks were suspended", await_columns,
                                ARRAY_SIZE(await_columns)));
}

static void build(const struct analysis *analysis, const struct view_options *options,
                  struct sheet *sheet)
{
    struct loop_view view = {analysis, lines_charge(analysis->display, CHARGE_OWN),
                             find_steps(analysis->display)};
    add_steps(&view, false, options->limit, sheet);
    add_steps(&view, true, options->limit, sheet);
    size_t count = add_awaits(&view, options->limit, sheet);
    view_say_omitted(sheet, count, options->limit);
    if (!count)
        sheet_say(sheet, "No suspended task was seen: that takes --wall and Python 3.11 or later.");
    free(view.charged);
    free(view.steps);
}

/* Every kind of time, whether or not the run had --wall. */
static const struct metric all_time = {
    "wall", "wall time", UNIT_NS, KIND_BIT(EVENT_AWAIT + 1) - 1, SUM_EVENTS, NULL, 0};

static const struct view asyncio = {
    .name = "asyncio",
    .summary = "coroutines that compute, tasks that wait, what blocks the loop",
    .rank = 64,
    .metric = &all_time,
    .text_rows = 10,
    .build = build,
};
REGISTRY_ADD(view, asyncio);
