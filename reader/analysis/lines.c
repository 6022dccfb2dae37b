#include "analysis/lines.h"

#include "analysis/callees.h"
#include "base/index.h"

/* The script that pip writes for a package's command is not the user's, wherever it lies. */
static bool is_own(const struct display *display, const struct display_line *line)
{
    return display->functions[line->function].own &&
           !(strstr(line->file, "/bin/") && strstr(line->text, "sys.exit("));
}

/* By display line: the first Python line with its file and number. A lambda or a comprehension is a
 * function of its own, yet to the user it is part of the line that holds it. */
static uint32_t *list_source_lines(const struct display *display)
{
    struct source_line {
        const char *file;
        uint64_t number;
    } *keys = xcalloc(arrlenu(display->lines), sizeof *keys);
    uint32_t *first = xcalloc(arrlenu(display->lines), sizeof *first);
    struct index index = {0};
    for (size_t i = 1; i < arrlenu(display->lines); i++) {
        keys[i] = (struct source_line){display->lines[i].file, display->lines[i].line};
        if (display->functions[display->lines[i].function].kind == FUNCTION_PYTHON)
            first[i] = index_find(&index, keys, sizeof *keys, &keys[i], sizeof *keys, i);
    }
    index_free(&index);
    free(keys);
    return first;
}

uint32_t *lines_charge(const struct display *display, enum charge charge)
{
    uint32_t *source_lines = list_source_lines(display);
    uint8_t *claims = xcalloc(arrlenu(display->lines), sizeof *claims);
    for (size_t i = 1; i < arrlenu(display->lines); i++)
        if (source_lines[i])
            claims[i] = 1 + (charge == CHARGE_OWN && is_own(display, &display->lines[i]));
    uint32_t *charged = xcalloc(arrlenu(display->nodes), sizeof *charged);
    for (size_t i = 1; i < arrlenu(display->nodes); i++) {
        uint32_t line = display->nodes[i].line;
        charged[i] = charged[display->nodes[i].parent];
        if (claims[line] && claims[line] >= claims[charged[i]])
            charged[i] = charge == CHARGE_OWN ? source_lines[line] : line;
    }
    free(claims);
    free(source_lines);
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

struct line_costs line_costs_top(const struct analysis *analysis, enum charge charge, size_t count)
{
    size_t lines = arrlenu(analysis->display->lines);
    struct line_costs costs = {.lines = xcalloc(lines, sizeof *costs.lines),
                               .charged = lines_charge(analysis->display, charge)};
    add_samples(analysis, &costs);

    struct cost *sums = xcalloc(lines, sizeof *sums);
    for (size_t i = 0; i < lines; i++)
        sums[i].total = costs.lines[i].self;
    costs.ranked = costs_rank(sums, lines, true);
    free(sums);
    callees_find(analysis, &costs,
                 count && count < arrlenu(costs.ranked) ? costs.lines[costs.ranked[count - 1]].self
                                                        : 0);
    return costs;
}

struct line_costs line_costs_new(const struct analysis *analysis, enum charge charge)
{
    return line_costs_top(analysis, charge, SIZE_MAX);
}

void line_costs_free(struct line_costs *costs)
{
    free(costs->lines);
    free(costs->charged);
    arrfree(costs->ranked);
}
