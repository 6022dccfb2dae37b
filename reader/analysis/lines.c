#include "analysis/lines.h"

#include "base/index.h"

/* The script that pip writes for a package's command is not the user's, wherever it lies. */
static bool is_own(const struct display *display, const struct display_line *line)
{
    return display->functions[line->function].own &&
           !(strstr(line->file, "/bin/") && strstr(line->text, "sys.exit("));
}

uint32_t *lines_charge(const struct display *display, enum charge charge)
{
    uint8_t *claims = xcalloc(arrlenu(display->lines), sizeof *claims);
    for (size_t i = 1; i < arrlenu(display->lines); i++)
        if (display->functions[display->lines[i].function].kind == FUNCTION_PYTHON)
            claims[i] = 1 + (charge == CHARGE_OWN && is_own(display, &display->lines[i]));
    uint32_t *charged = xcalloc(arrlenu(display->nodes), sizeof *charged);
    for (size_t i = 1; i < arrlenu(display->nodes); i++) {
        uint32_t line = display->nodes[i].line, above = charged[display->nodes[i].parent];
        charged[i] = claims[line] && claims[line] >= claims[above] ? line : above;
    }
    free(claims);
    return charged;
}

static void add_samples(const struct analysis *analysis, struct line_costs *costs)
{
    struct pair {
        uint32_t line;
        thread_id thread;
    } *pairs = NULL;
    struct index index = {0};
    arrput(pairs, (struct pair){0});
    thread_id *latest = xcalloc(arrlenu(analysis->display->lines), sizeof *latest);
    for (size_t i = 0; i < arrlenu(analysis->samples); i++) {
        const struct sample *sample = &analysis->samples[i];
        struct pair pair = {costs->charged[sample->node],
                            analysis->profile->events[sample->event].thread};
        struct line_cost *cost = &costs->lines[pair.line];
        cost->self += sample->value;
        cost->domains[analysis->display->domains[sample->node]] += sample->value;
        if (latest[pair.line] == pair.thread)
            continue;
        latest[pair.line] = pair.thread;
        size_t next = arrlenu(pairs);
        cost->threads += INDEX_INTERN(&index, pairs, pair, sizeof pair) == next;
    }
    free(latest);
    arrfree(pairs);
    index_free(&index);
}

/* By display function: the one that it counts as when it is a callee, or 0 if it says nothing. */
static uint32_t *list_candidates(const struct display *display)
{
    const struct profile *profile = display->profile;
    uint32_t *candidates = xcalloc(arrlenu(display->functions), sizeof *candidates);
    uint32_t *unnamed = xcalloc(arrlenu(profile->modules), sizeof *unnamed);
    for (size_t i = 1; i < arrlenu(display->functions); i++) {
        const struct display_function *function = &display->functions[i];
        module_id module = function->source_module;
        if (function->unnamed && !unnamed[module])
            unnamed[module] = i;
        if (function->unnamed)
            candidates[i] =
                profile->modules[module].flags & MODULE_INTERPRETER ? 0 : unnamed[module];
        else if (!function->kernel)
            candidates[i] = i;
    }
    free(unnamed);
    return candidates;
}

/* A function beneath a line. */
struct call {
    uint32_t line, function;
    int64_t value;
};

struct callee_search {
    const struct analysis *analysis;
    struct line_costs *costs;
    uint32_t *candidates;
    int64_t *kept; /* by node: its total, less what is charged to other lines beneath it */
    struct call *calls;
    struct index index;
};

static bool starts_charge(const struct callee_search *search, uint32_t node)
{
    return search->costs->charged[node] == search->analysis->display->nodes[node].line;
}

static void sum_kept(struct callee_search *search)
{
    const struct display_node *nodes = search->analysis->display->nodes;
    search->kept = xcalloc(arrlenu(nodes), sizeof *search->kept);
    for (size_t i = arrlenu(nodes) - 1; i > 0; i--) {
        search->kept[i] += search->analysis->costs.nodes[i].self;
        if (!starts_charge(search, i))
            search->kept[nodes[i].parent] += search->kept[i];
    }
}

static void add_call(struct callee_search *search, uint32_t node, uint32_t function)
{
    struct call call = {search->costs->charged[node], function, 0};
    uint32_t id = INDEX_INTERN(&search->index, search->calls, call, offsetof(struct call, value));
    search->calls[id].value += search->kept[node];
}

/* A recursive callee counts once for each call from the line: `counted` holds, by function, the
 * charging node for which it is on the path. */
static void sum_calls(struct callee_search *search)
{
    const struct display *display = search->analysis->display;
    uint32_t *counted = xcalloc(arrlenu(display->functions), sizeof *counted);
    struct saved {
        uint32_t owner, counted;
    } *path = NULL;
    uint32_t owner = UINT32_MAX;
    for (struct walk walk = {0}; analysis_walk(search->analysis, &walk);) {
        uint32_t function = search->candidates[display_line_at(display, walk.node)->function];
        if (walk.leaving) {
            struct saved saved = arrpop(path);
            owner = saved.owner;
            counted[function] = saved.counted;
            continue;
        }
        arrput(path, ((struct saved){owner, counted[function]}));
        if (starts_charge(search, walk.node)) {
            owner = walk.node;
        } else if (function && counted[function] != owner && search->kept[walk.node]) {
            counted[function] = owner;
            add_call(search, walk.node, function);
        }
    }
    arrfree(path);
    free(counted);
}

/* Of two that each hold half, the smaller is the deeper; callers come before their callees. */
static bool explains_better(const struct call *call, const struct line_cost *cost)
{
    bool holds_half = call->value * 2 >= cost->self;
    if (holds_half && cost->callee_value * 2 >= cost->self)
        return call->value <= cost->callee_value;
    return call->value >= cost->callee_value;
}

static void find_callees(const struct analysis *analysis, struct line_costs *costs)
{
    struct callee_search search = {
        .analysis = analysis, .costs = costs, .candidates = list_candidates(analysis->display)};
    arrput(search.calls, (struct call){0});
    sum_kept(&search);
    sum_calls(&search);
    for (size_t i = 1; i < arrlenu(search.calls); i++) {
        struct line_cost *cost = &costs->lines[search.calls[i].line];
        if (explains_better(&search.calls[i], cost)) {
            cost->callee = search.calls[i].function;
            cost->callee_value = search.calls[i].value;
        }
    }
    free(search.candidates);
    free(search.kept);
    arrfree(search.calls);
    index_free(&search.index);
}

struct line_costs line_costs_new(const struct analysis *analysis, enum charge charge)
{
    size_t count = arrlenu(analysis->display->lines);
    struct line_costs costs = {.lines = xcalloc(count, sizeof *costs.lines),
                               .charged = lines_charge(analysis->display, charge)};
    add_samples(analysis, &costs);
    find_callees(analysis, &costs);
    struct cost *sums = xcalloc(count, sizeof *sums);
    for (size_t i = 0; i < count; i++)
        sums[i].total = costs.lines[i].self;
    costs.ranked = costs_rank(sums, count, true);
    free(sums);
    return costs;
}

void line_costs_free(struct line_costs *costs)
{
    free(costs->lines);
    free(costs->charged);
    arrfree(costs->ranked);
}
