#include "analysis/memory.h"

#include "base/index.h"

/* A line keeps growing if the least that it holds rises from one part of its time to the next in
 * most of them and in one of the last two. Its time must be a quarter of the run or more. */
#define PARTS 10
#define RISES_MIN 7
#define LIFE_SHARE 4
#define GROWTH_BYTES_MIN (256 << 10)

struct member {
    thread_id thread;
    label_id labels;
};

struct survey {
    const struct profile *profile;
    const struct filter *filter;
    struct sieve sieve;
    struct member *members; /* stb_ds array with an entry 0; NULL lets all pass */
    struct index index;
    struct memory_lines *memory;
    uint32_t *charged;
    int64_t start_ns, end_ns;
};

struct step {
    uint32_t line;
    uint16_t kind;
    int64_t time_ns;
    double bytes;
};

static bool passes(struct survey *survey, const struct event *event)
{
    struct member member = {event->thread, event->labels};
    return sieve_passes(&survey->sieve, event) &&
           (!survey->members ||
            index_find(&survey->index, survey->members, sizeof member, &member, sizeof member, 0));
}

static void admit_members(struct survey *survey, const struct sample *samples)
{
    arrput(survey->members, (struct member){0});
    for (size_t i = 0; i < arrlenu(samples); i++) {
        const struct event *event = &survey->profile->events[samples[i].event];
        struct member member = {event->thread, event->labels};
        INDEX_INTERN(&survey->index, survey->members, member, sizeof member);
    }
}

static bool has_stack(const struct event *event)
{
    return event->kind >= EVENT_ALLOCATED && event->kind <= EVENT_UNTOUCHED;
}

static void map_events(struct survey *survey)
{
    const struct profile *profile = survey->profile;
    const struct filter *filter = survey->filter;
    survey->start_ns = INT64_MAX;
    for (size_t i = 0; i < arrlenu(profile->events); i++) {
        const struct event *e = &profile->events[i];
        if (has_stack(e) && passes(survey, e))
            display_map(survey->memory->display, e->stack);
        survey->start_ns = e->time_ns < survey->start_ns ? e->time_ns : survey->start_ns;
        if ((filter->until_ns && e->time_ns > filter->until_ns) ||
            !filter_passes_process(filter, profile, profile->threads[e->thread].process))
            continue;
        survey->end_ns = e->time_ns > survey->end_ns ? e->time_ns : survey->end_ns;
        if (e->kind == EVENT_RESIDENT && e->time_ns >= filter->since_ns &&
            e->value > survey->memory->resident)
            survey->memory->resident = e->value;
    }
    survey->charged = lines_charge(survey->memory->display, CHARGE_OWN);
}

static uint32_t line_of(const struct survey *survey, const struct event *event)
{
    return survey->charged[display_map(survey->memory->display, event->stack)];
}

static void add_metric(struct survey *survey, enum metric_id metric, size_t field)
{
    struct sample *samples = selection_new(survey->profile, &metrics[metric], survey->filter);
    for (size_t i = 0; i < arrlenu(samples); i++) {
        const struct event *event = &survey->profile->events[samples[i].event];
        if (!passes(survey, event))
            continue;
        *(int64_t *)((char *)&survey->memory->lines[line_of(survey, event)] + field) +=
            samples[i].value;
        *(int64_t *)((char *)&survey->memory->total + field) += samples[i].value;
    }
    arrfree(samples);
}

static int compare_steps(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    if (a->line != b->line)
        return a->line < b->line ? -1 : 1;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

/* By line, then by time. A process gives up all that it holds just after its end. */
static struct step *list_steps(struct survey *survey)
{
    const struct profile *profile = survey->profile;
    struct step *steps = NULL;
    for (size_t i = 0; i < arrlenu(profile->events); i++) {
        const struct event *e = &profile->events[i];
        if ((e->kind != EVENT_HELD && e->kind != EVENT_UNTOUCHED) || !e->value ||
            !passes(survey, e))
            continue;
        struct step step = {line_of(survey, e), e->kind, e->time_ns, (double)e->value};
        arrput(steps, step);
        int64_t end_ns = profile->processes[profile->threads[e->thread].process].end_ns;
        if (end_ns && end_ns < survey->end_ns)
            arrput(steps, ((struct step){step.line, e->kind, end_ns + 1, -step.bytes}));
    }
    if (steps)
        qsort(steps, arrlenu(steps), sizeof *steps, compare_steps);
    return steps;
}

/* Adds up the steps of one moment, and moves `*at` past them. */
static double take_moment(const struct step **at, const struct step *end, double *untouched)
{
    double held = 0;
    for (int64_t time_ns = (*at)->time_ns; *at < end && (*at)->time_ns == time_ns; ++*at)
        *((*at)->kind == EVENT_HELD ? &held : untouched) += (*at)->bytes;
    return held;
}

/* The peak comes as a block is allocated, when none of it has been touched yet. So this follows
 * the line from there for as long as it gains nothing untouched and gives up nothing. */
static int64_t untouched_at(const struct step *at, const struct step *end, int64_t peak_ns,
                            int64_t peak)
{
    double untouched = 0;
    while (at < end) {
        bool is_later = at->time_ns > peak_ns;
        double change = 0;
        double held = take_moment(&at, end, &change);
        if (is_later && change && held)
            break;
        untouched += change;
    }
    return untouched < 0 ? 0 : untouched < (double)peak ? (int64_t)untouched : peak;
}

static int64_t growth_of(const struct survey *survey, const struct step *at, const struct step *end)
{
    int64_t since_ns = survey->filter->since_ns;
    int64_t first_ns = at->time_ns > since_ns ? at->time_ns : since_ns;
    double life_ns = (double)survey->end_ns - (double)first_ns;
    double run_ns = (double)survey->end_ns -
                    (double)(since_ns > survey->start_ns ? since_ns : survey->start_ns);
    if (life_ns <= 0 || life_ns < run_ns / LIFE_SHARE)
        return 0;
    double held = 0, unused = 0, floors[PARTS];
    while (at < end && at->time_ns <= first_ns)
        held += take_moment(&at, end, &unused);
    int rises = 0, last_rise = 0;
    for (int part = 0; part < PARTS; part++) {
        floors[part] = held;
        while (at < end && (double)(at->time_ns - first_ns) <= life_ns * (part + 1) / PARTS) {
            held += take_moment(&at, end, &unused);
            floors[part] = held < floors[part] ? held : floors[part];
        }
        if (part && floors[part] > floors[part - 1]) {
            rises++;
            last_rise = part;
        }
    }
    double grown = floors[PARTS - 1] - floors[0];
    double rate = grown / (life_ns / 1e9 * (PARTS - 1) / PARTS);
    bool grows = rises >= RISES_MIN && last_rise >= PARTS - 2 && grown >= GROWTH_BYTES_MIN;
    return grows && rate < (double)(INT64_MAX / 2) ? (int64_t)rate : 0;
}

static void add_courses(struct survey *survey)
{
    struct memory_lines *memory = survey->memory;
    int64_t peak_ns = selection_peak_ns(survey->profile, survey->filter);
    struct step *steps = list_steps(survey);
    for (const struct step *first = steps, *next = steps; steps && next < steps + arrlen(steps);
         first = next) {
        while (next < steps + arrlen(steps) && next->line == first->line)
            next++;
        struct memory_line *line = &memory->lines[first->line];
        line->untouched = untouched_at(first, next, peak_ns, line->peak);
        line->growth = growth_of(survey, first, next);
        memory->total.untouched += line->untouched;
    }
    memory->peak_ns = peak_ns ? peak_ns - survey->start_ns : 0;
    arrfree(steps);
}

struct memory_lines memory_lines_new(const struct analysis *analysis, bool is_group)
{
    struct memory_lines memory = {.display =
                                      display_new(analysis->profile, &analysis->query.display)};
    struct survey survey = {.profile = analysis->profile,
                            .filter = &analysis->query.filter,
                            .sieve = sieve_new(&analysis->query.filter, analysis->profile),
                            .memory = &memory};
    if (is_group)
        admit_members(&survey, analysis->samples);
    map_events(&survey);
    memory.lines = xcalloc(arrlenu(memory.display->lines), sizeof *memory.lines);
    add_metric(&survey, METRIC_PEAK, offsetof(struct memory_line, peak));
    add_metric(&survey, METRIC_LEAKED, offsetof(struct memory_line, leaked));
    add_metric(&survey, METRIC_ALLOCATED, offsetof(struct memory_line, allocated));
    add_courses(&survey);
    sieve_free(&survey.sieve);
    arrfree(survey.members);
    index_free(&survey.index);
    free(survey.charged);
    return memory;
}

void memory_lines_free(struct memory_lines *memory)
{
    display_free(memory->display);
    free(memory->lines);
}
