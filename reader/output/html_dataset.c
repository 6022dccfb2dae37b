/* One metric of one capture, for the HTML report: its tree of frames, and every sample, so that
 * the page can add them up again for any threads and range of time. */
#include <inttypes.h>

#include "analysis/callees.h"
#include "analysis/sites.h"
#include "output/html_page.h"

/* What a sample's thread was doing is an event kind, with this bit while it held the GIL. */
enum {
    STATE_HOLDS_GIL = 64
};

static json_t *pack_functions(struct page *page, const struct display *display,
                              const uint32_t *matches)
{
    uint32_t *stand_ins = callees_stand_ins(display);
    struct page_table table = {0};
    for (size_t i = 0; i < arrlenu(display->functions); i++) {
        const struct display_function *function = &display->functions[i];
        PAGE_TABLE_ADD(&table, string_table_add(&page->strings, function->name),
                       string_table_add(&page->strings, function->short_file),
                       string_table_add(&page->strings, function->short_module),
                       function->first_line, function->kind, function->own, function->unnamed,
                       function->kernel, function->source_function,
                       matches != NULL ? matches[i] : i, stand_ins[i]);
    }
    free(stand_ins);
    return page_table_finish(&table,
                             "name file module firstLine kind own unnamed kernel id match standIn");
}

/* The string that says what a line's callee does; 0 if it has none worth naming. */
static uint32_t add_phrase(struct page *page, const struct display *display,
                           const struct line_cost *cost)
{
    const struct display_function *callee = &display->functions[cost->callee];
    if (cost->callee == 0 || callees_is_incidental(callee, cost->callee_value, cost->self))
        return 0;
    char *phrase = callees_phrase(callee, false);
    uint32_t string = string_table_add(&page->strings, phrase);
    free(phrase);
    return string;
}

static json_t *pack_lines(struct page *page, const struct analysis *analysis, enum side side,
                          const struct line_costs *costs)
{
    uint32_t *sources = page_add_sources(page, analysis, side);
    struct page_table table = {0};
    for (size_t i = 0; i < arrlenu(analysis->display->lines); i++) {
        const struct display_line *line = &analysis->display->lines[i];
        PAGE_TABLE_ADD(&table, line->function, sources[i], line->line,
                       string_table_add(&page->strings, line->text), costs->lines[i].callee,
                       add_phrase(page, analysis->display, &costs->lines[i]));
    }
    free(sources);
    return page_table_finish(&table, "owner source number text callee phrase");
}

/* In preorder, so that a subtree is a range. Fills `rows`, by display node. */
static json_t *pack_nodes(const struct analysis *analysis, const struct line_costs *costs,
                          uint32_t *rows)
{
    const struct display *display = analysis->display;
    struct page_table table = {0};
    PAGE_TABLE_ADD(&table, 0, 0, DOMAIN_NATIVE, 0);
    for (struct walk walk = {0}; analysis_walk(analysis, &walk);) {
        if (walk.leaving)
            continue;
        const struct display_node *node = &display->nodes[walk.node];
        uint32_t charged = costs->charged[walk.node];
        rows[walk.node] = (uint32_t)table.rows;
        PAGE_TABLE_ADD(&table, table.rows - rows[node->parent], node->line,
                       display->domains[walk.node],
                       charged == costs->charged[node->parent] ? 0 : charged);
    }
    return page_table_finish(&table, "up line domain charged");
}

static uint32_t add_site(struct page *page, const struct display *display, struct site site)
{
    const struct display_line *line = &display->lines[site.line];
    char *text = line->line != 0 ? xasprintf("%s:%" PRIu32, line->short_file, line->line)
                                 : xstrdup(display->functions[line->function].name);
    uint32_t string = string_table_add(&page->strings, text);
    free(text);
    return string;
}

/* By stack_id: for one that caused a wait, the string that says where it is. To be freed.
 * The causes get a display of their own, since the analysis's costs are sized by its tables. */
static uint32_t *add_causes(struct page *page, const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    uint32_t *causes = xcalloc(arrlenu(profile->stacks), sizeof *causes); /* at first, nodes */
    struct display *display = display_new(profile, &analysis->query.display);
    for (size_t i = 0; i < arrlenu(analysis->samples); i++) {
        const struct event *event = &profile->events[analysis->samples[i].event];
        if (event->cause_stack != 0 &&
            (event->kind == EVENT_GIL_WAIT || event->kind == EVENT_LOCK_WAIT))
            causes[event->cause_stack] = display_map(display, event->cause_stack);
    }
    struct site *sites = sites_new(display);
    for (size_t stack = 1; stack < arrlenu(profile->stacks); stack++)
        if (causes[stack] != 0)
            causes[stack] = add_site(page, display, sites[causes[stack]]);
    free(sites);
    display_free(display);
    return causes;
}

/* Thread by thread. A time is microseconds since the thread's sample before, or the origin. */
static json_t *pack_samples(struct page *page, const struct analysis *analysis,
                            const uint32_t *node_rows)
{
    struct track *tracks = tracks_new(analysis);
    uint32_t *causes = add_causes(page, analysis);
    struct page_table table = {0};
    for (size_t i = 0; i < arrlenu(tracks); i++) {
        int64_t previous_us = 0;
        for (size_t j = 0; j < arrlenu(tracks[i].samples); j++) {
            const struct sample *sample = tracks[i].samples[j].sample;
            const struct event *event = &analysis->profile->events[sample->event];
            int64_t time_us = (tracks[i].samples[j].end_ns - page->origin_ns) / 1000;
            time_us = time_us > previous_us ? time_us : previous_us;
            uint32_t instruction =
                page->instructions ? page->instructions[page_sampled_frame(analysis, sample)] : 0;
            PAGE_TABLE_ADD(&table, event->thread, time_us - previous_us, sample->value,
                           node_rows[sample->node],
                           event->kind | (event->flags & EVENT_HOLDS_GIL ? STATE_HOLDS_GIL : 0),
                           instruction, causes[event->cause_stack]);
            previous_us = time_us;
        }
    }
    tracks_free(tracks);
    free(causes);
    return page_table_finish(&table, "thread time value node state instruction cause");
}

json_t *page_add_dataset(struct page *page, const struct analysis *analysis, enum side side,
                         const uint32_t *matches)
{
    const struct metric *metric = analysis->query.metric;
    struct line_costs costs = line_costs_new(analysis, CHARGE_OWN);
    uint32_t *node_rows = xcalloc(arrlenu(analysis->display->nodes), sizeof *node_rows);
    json_t *dataset =
        json_pack("{ss ss sb sb}", "name", metric->name, "title", metric->title, "inBytes",
                  metric->unit == UNIT_BYTES, "ofOneMoment", metric->sum != SUM_EVENTS);
    json_object_set_new(dataset, "functions", pack_functions(page, analysis->display, matches));
    json_object_set_new(dataset, "lines", pack_lines(page, analysis, side, &costs));
    json_object_set_new(dataset, "nodes", pack_nodes(analysis, &costs, node_rows));
    json_object_set_new(dataset, "samples", pack_samples(page, analysis, node_rows));
    free(node_rows);
    line_costs_free(&costs);
    json_array_append_new(page->datasets, dataset);
    return dataset;
}
