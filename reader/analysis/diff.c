#include "analysis/diff.h"

#include <inttypes.h>
#include <math.h>

#include "analysis/lines.h"
#include "analysis/names.h"
#include "base/index.h"

/* A change counts from this many standard deviations. */
#define NOISE_DEVIATIONS 3.0

enum {
    LONGEST_TICK_NS = 10000000,
    COARSEST_BYTES = 1 << 20,
};

/* A sample that stands for `quantum` adds quantum squared to the variance. One that is larger than
 * sampling could make it, such as a timed wait or a large block, was measured and adds less. */
static int64_t largest_quantum(const struct analysis *analysis, const struct sample *sample)
{
    if (analysis->query.metric->unit == UNIT_BYTES)
        return COARSEST_BYTES;
    const struct profile *profile = analysis->profile;
    thread_id thread = profile->events[sample->event].thread;
    int64_t period_ns = (int64_t)profile->processes[profile->threads[thread].process].period_ns;
    return period_ns > LONGEST_TICK_NS ? period_ns : LONGEST_TICK_NS;
}

/* In units of VARIANCE_UNIT, which keeps each weight within its sample's value. */
#define VARIANCE_UNIT 1e9

static int64_t variance_of(const struct analysis *analysis, const struct sample *sample)
{
    double value = (double)sample->value;
    double quantum = fmin(fmin(value, (double)largest_quantum(analysis, sample)), VARIANCE_UNIT);
    return (int64_t)ceil(value * (quantum / VARIANCE_UNIT));
}

static int64_t noise_of(int64_t variance)
{
    return (int64_t)(NOISE_DEVIATIONS * sqrt((double)variance * VARIANCE_UNIT));
}

/* What stays the same when a tree is moved, or a library is rebuilt. */
static const char *lasting_place(const struct display_function *function)
{
    if (function->kind != FUNCTION_PYTHON)
        return function->short_module;
    if (names_in_library(function->file))
        return function->short_file;
    const char *name = lbasename(function->file);
    return strcmp(name, "__init__.py") == 0 ? names_short_path(function->file, "") : name;
}

/* Matches the entries of both sides by a key. Until `finish`, `noise` holds the variance. */
struct matcher {
    struct changes *changes;
    char **keys;
    struct index index;
};

static struct matcher start_matching(struct changes *changes)
{
    struct matcher matcher = {.changes = changes};
    arrput(matcher.keys, NULL);
    arrput(changes->all, (struct change){0});
    return matcher;
}

/* Takes over `key`. */
static struct change *match(struct matcher *matcher, char *key, enum side side, uint32_t index)
{
    struct changes *changes = matcher->changes;
    uint32_t id = index_find_string(&matcher->index, matcher->keys, key, arrlenu(matcher->keys));
    if (id == arrlenu(matcher->keys)) {
        arrput(matcher->keys, key);
        arrput(changes->all, (struct change){0});
    } else {
        free(key);
    }
    changes->of[side][index] = id;
    if (!changes->all[id].index[side])
        changes->all[id].index[side] = index;
    return &changes->all[id];
}

static int compare_changes(const void *left, const void *right, void *context)
{
    const struct change *all = context;
    const struct change *a = &all[*(const uint32_t *)left], *b = &all[*(const uint32_t *)right];
    if (change_beyond_noise(a) != change_beyond_noise(b))
        return change_beyond_noise(a) ? -1 : 1;
    int64_t first = imaxabs(change_delta(a)), second = imaxabs(change_delta(b));
    return first != second ? (first < second ? 1 : -1) : (a < b ? -1 : 1);
}

static void finish(struct matcher *matcher)
{
    struct changes *changes = matcher->changes;
    for (size_t i = 1; i < arrlenu(changes->all); i++) {
        changes->all[i].noise = noise_of(changes->all[i].noise);
        if (changes->all[i].self[SIDE_OLD] || changes->all[i].self[SIDE_NEW])
            arrput(changes->ranked, i);
        free(matcher->keys[i]);
    }
    arrfree(matcher->keys);
    index_free(&matcher->index);
    if (changes->ranked)
        qsort_r(changes->ranked, arrlenu(changes->ranked), sizeof(uint32_t), compare_changes,
                changes->all);
}

static void match_functions(struct matcher *matcher, const struct analysis *analysis,
                            const struct costs *variance, enum side side)
{
    const struct display_function *functions = analysis->display->functions;
    uint32_t *of = matcher->changes->of[side] = xcalloc(arrlenu(functions), sizeof *of);
    for (size_t i = 1; i < arrlenu(functions); i++)
        if (analysis->costs.functions[i].total)
            match(matcher, concat(functions[i].name, "\n", lasting_place(&functions[i]), NULL),
                  side, i)
                ->noise += variance->functions[i].self;
    struct change *all = matcher->changes->all;
    struct cost *costs = analysis_sum_sets(analysis, of, arrlenu(all));
    for (size_t i = 1; i < arrlenu(all); i++) {
        all[i].self[side] = costs[i].self;
        all[i].total[side] = costs[i].total;
    }
    free(costs);
}

/* By its text where that is known, since an edit above a line changes its number. */
static char *line_key(const struct display *display, const struct display_line *line, bool by_text)
{
    const struct display_function *function = &display->functions[line->function];
    const char *text = line->text + strspn(line->text, " \t");
    if (by_text && *text)
        return concat(function->name, "\n", lasting_place(function), "\n", text, NULL);
    return xasprintf("%s\n%s:%" PRIu32, function->name, lasting_place(function), line->line);
}

static void match_lines(struct matcher *matcher, const struct analysis *analysis,
                        const struct costs *variance, enum side side, bool by_text)
{
    const struct display *display = analysis->display;
    uint32_t *of = matcher->changes->of[side] = xcalloc(arrlenu(display->lines), sizeof *of);
    for (size_t i = 1; i < arrlenu(display->lines); i++) {
        const struct display_line *line = &display->lines[i];
        int64_t total = analysis->costs.lines[i].total;
        if (total && display->functions[line->function].kind == FUNCTION_PYTHON)
            match(matcher, line_key(display, line, by_text), side, i)->total[side] += total;
    }
    uint32_t *charged = lines_charge(display, CHARGE_OWN);
    for (size_t node = 1; node < arrlenu(display->nodes); node++) {
        if (!of[charged[node]])
            continue;
        struct change *change = &matcher->changes->all[of[charged[node]]];
        change->self[side] += analysis->costs.nodes[node].self;
        change->noise += variance->nodes[node].self;
    }
    free(charged);
}

static bool has_text(const struct display *display)
{
    for (size_t i = 1; i < arrlenu(display->lines); i++)
        if (*display->lines[i].text)
            return true;
    return false;
}

struct diff *diff_new(const struct analysis *old, const struct analysis *new)
{
    struct diff *diff = xmalloc(sizeof *diff);
    *diff = (struct diff){.sides = {old, new}};
    struct matcher functions = start_matching(&diff->functions);
    struct matcher lines = start_matching(&diff->lines);
    bool by_text = has_text(old->display) && has_text(new->display);
    for (enum side side = SIDE_OLD; side < SIDE_COUNT; side++) {
        const struct analysis *analysis = diff->sides[side];
        struct costs variance = analysis_weigh(analysis, variance_of);
        match_functions(&functions, analysis, &variance, side);
        match_lines(&lines, analysis, &variance, side, by_text);
        diff->whole.self[side] = diff->whole.total[side] = analysis->total;
        diff->whole.noise += variance.nodes[0].total;
        costs_free(&variance);
    }
    diff->whole.noise = noise_of(diff->whole.noise);
    finish(&functions);
    finish(&lines);
    return diff;
}

static void free_changes(struct changes *changes)
{
    arrfree(changes->all);
    arrfree(changes->ranked);
    free(changes->of[SIDE_OLD]);
    free(changes->of[SIDE_NEW]);
}

void diff_free(struct diff *diff)
{
    free_changes(&diff->functions);
    free_changes(&diff->lines);
    free(diff);
}

int64_t change_delta(const struct change *change)
{
    return change->self[SIDE_NEW] - change->self[SIDE_OLD];
}

bool change_beyond_noise(const struct change *change)
{
    return imaxabs(change_delta(change)) > change->noise;
}
