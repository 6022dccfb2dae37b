#include "analysis/analysis.h"

#include "analysis/groups.h"
#include "base/containers.h"
#include "base/progress.h"

enum {
    PROGRESS_STEP = 1 << 16
};

bool analysis_walk(const struct analysis *analysis, struct walk *walk)
{
    uint32_t next =
        walk->leaving ? analysis->next_sibling[walk->node] : analysis->first_child[walk->node];
    if (next)
        *walk = (struct walk){.node = next};
    else if (walk->leaving)
        walk->node = analysis->display->nodes[walk->node].parent;
    else
        walk->leaving = true;
    return walk->node != 0;
}

static struct cost *weigh_nodes(const struct analysis *analysis,
                                int64_t (*weigh)(const struct analysis *, const struct sample *))
{
    const struct display_node *nodes = analysis->display->nodes;
    struct cost *costs = xcalloc(arrlenu(nodes), sizeof *costs);
    for (size_t i = 0; i < arrlenu(analysis->samples); i++) {
        const struct sample *sample = &analysis->samples[i];
        costs[sample->node].self += weigh ? weigh(analysis, sample) : sample->value;
    }
    for (size_t i = arrlenu(nodes) - 1; i > 0; i--) {
        costs[i].total += costs[i].self;
        costs[nodes[i].parent].total += costs[i].total;
    }
    return costs;
}

/* `depth` counts the calls on the path, so that only the outermost adds its total. */
static void count_call(struct cost *sum, uint32_t *depth, const struct cost *node, bool leaving)
{
    if (leaving) {
        --*depth;
        return;
    }
    sum->self += node->self;
    if ((*depth)++ == 0)
        sum->total += node->total;
}

static struct costs sum_up(const struct analysis *analysis, struct cost *nodes)
{
    const struct display *display = analysis->display;
    struct costs costs = {nodes, xcalloc(arrlenu(display->lines), sizeof(struct cost)),
                          xcalloc(arrlenu(display->functions), sizeof(struct cost))};
    uint32_t *line_depths = xcalloc(arrlenu(display->lines), sizeof *line_depths);
    uint32_t *function_depths = xcalloc(arrlenu(display->functions), sizeof *function_depths);
    for (struct walk walk = {0}; analysis_walk(analysis, &walk);) {
        uint32_t line = display->nodes[walk.node].line, function = display->lines[line].function;
        count_call(&costs.lines[line], &line_depths[line], &nodes[walk.node], walk.leaving);
        count_call(&costs.functions[function], &function_depths[function], &nodes[walk.node],
                   walk.leaving);
    }
    free(line_depths);
    free(function_depths);
    return costs;
}

struct costs analysis_weigh(const struct analysis *analysis,
                            int64_t (*weigh)(const struct analysis *, const struct sample *))
{
    return sum_up(analysis, weigh_nodes(analysis, weigh));
}

struct cost *analysis_sum_sets(const struct analysis *analysis, const uint32_t *sets, size_t count)
{
    struct cost *costs = xcalloc(count, sizeof *costs);
    uint32_t *depths = xcalloc(count, sizeof *depths);
    for (struct walk walk = {0}; analysis_walk(analysis, &walk);) {
        uint32_t set = sets[display_line_at(analysis->display, walk.node)->function];
        count_call(&costs[set], &depths[set], &analysis->costs.nodes[walk.node], walk.leaving);
    }
    free(depths);
    return costs;
}

void costs_free(struct costs *costs)
{
    free(costs->nodes);
    free(costs->lines);
    free(costs->functions);
}

static void link_children(struct analysis *analysis, const struct cost *costs)
{
    const struct display_node *nodes = analysis->display->nodes;
    analysis->first_child = xcalloc(arrlenu(nodes), sizeof *analysis->first_child);
    analysis->next_sibling = xcalloc(arrlenu(nodes), sizeof *analysis->next_sibling);
    for (size_t i = arrlenu(nodes) - 1; i > 0; i--) {
        if (!costs[i].total)
            continue;
        analysis->next_sibling[i] = analysis->first_child[nodes[i].parent];
        analysis->first_child[nodes[i].parent] = i;
    }
}

static int compare_events(const void *left, const void *right)
{
    const struct sample *a = left, *b = right;
    return (a->event > b->event) - (a->event < b->event);
}

static void graft_groups(struct analysis *analysis)
{
    struct group *groups =
        groups_new(analysis->profile, analysis->samples, analysis->query.group_by);
    struct sample *sample = analysis->samples;
    for (size_t i = 0; i < arrlenu(groups); i++) {
        char *marker = xasprintf("[%s]", groups[i].name);
        for (size_t j = 0; j < arrlenu(groups[i].samples); j++, sample++) {
            *sample = groups[i].samples[j];
            sample->node = display_graft(analysis->display, marker, sample->node);
        }
        free(marker);
    }
    if (groups)
        qsort(analysis->samples, arrlenu(analysis->samples), sizeof *sample, compare_events);
    groups_free(groups);
}

struct analysis *analysis_of_samples(const struct profile *profile, const struct query *query,
                                     struct sample *samples)
{
    struct analysis *analysis = xmalloc(sizeof *analysis);
    *analysis = (struct analysis){.profile = profile,
                                  .query = *query,
                                  .display = display_new(profile, &query->display),
                                  .samples = samples};
    analysis->display->hides_allocators = query->metric->unit == UNIT_BYTES;
    for (size_t i = 0; i < arrlenu(samples); i++) {
        if (i % PROGRESS_STEP == 0)
            progress_show("adding up samples", i, arrlenu(samples));
        samples[i].node = display_map(analysis->display, profile->events[samples[i].event].stack);
    }
    if (query->group_by)
        graft_groups(analysis);
    struct cost *nodes = weigh_nodes(analysis, NULL);
    link_children(analysis, nodes);
    analysis->costs = sum_up(analysis, nodes);
    analysis->total = nodes[0].total;
    progress_clear();
    return analysis;
}

struct analysis *analysis_new(const struct profile *profile, const struct query *query)
{
    return analysis_of_samples(profile, query,
                               selection_new(profile, query->metric, &query->filter));
}

void analysis_free(struct analysis *analysis)
{
    if (!analysis)
        return;
    display_free(analysis->display);
    arrfree(analysis->samples);
    costs_free(&analysis->costs);
    free(analysis->first_child);
    free(analysis->next_sibling);
    free(analysis);
}

struct ranking {
    const struct cost *costs;
    bool by_total;
};

static int compare_ranks(const void *left, const void *right, void *context)
{
    const struct ranking *ranking = context;
    uint32_t first = *(const uint32_t *)left, second = *(const uint32_t *)right;
    const struct cost *a = &ranking->costs[first], *b = &ranking->costs[second];
    if (a->self != b->self && !(ranking->by_total && a->total != b->total))
        return a->self < b->self ? 1 : -1;
    if (a->total != b->total)
        return a->total < b->total ? 1 : -1;
    return first < second ? -1 : 1;
}

uint32_t *costs_rank(const struct cost *costs, size_t count, bool by_total)
{
    uint32_t *ranked = NULL;
    for (size_t i = 0; i < count; i++)
        if (costs[i].total)
            arrput(ranked, i);
    if (ranked)
        qsort_r(ranked, arrlenu(ranked), sizeof *ranked, compare_ranks,
                &(struct ranking){costs, by_total});
    return ranked;
}
