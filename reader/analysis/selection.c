#include "analysis/selection.h"

#include "base/index.h"

/* Above any real total, yet low enough that sums of totals cannot overflow. */
#define MAX_TOTAL (INT64_MAX / 4)

static int64_t add_bounded(int64_t sum, int64_t value)
{
    int64_t result;
    if (__builtin_add_overflow(sum, value, &result))
        result = value < 0 ? INT64_MIN : INT64_MAX;
    return result > MAX_TOTAL ? MAX_TOTAL : result < -MAX_TOTAL ? -MAX_TOTAL : result;
}

/* A span of time is cut at the range's ends, so that adjacent ranges add up to the whole. */
static int64_t value_in_range(const struct event *event, enum unit unit,
                              const struct filter *filter)
{
    if (event->value <= 0 || (!filter->since_ns && !filter->until_ns))
        return event->value;
    int64_t until_ns = filter->until_ns ? filter->until_ns : INT64_MAX;
    if (event->time_ns <= filter->since_ns || event->time_ns <= 0)
        return 0;
    if (unit == UNIT_BYTES)
        return event->time_ns <= until_ns ? event->value : 0;
    int64_t start_ns = event->time_ns - event->value;
    if (start_ns >= until_ns)
        return 0;
    return (event->time_ns < until_ns ? event->time_ns : until_ns) -
           (filter->since_ns && start_ns < filter->since_ns ? filter->since_ns : start_ns);
}

static struct sample *select_events(const struct profile *profile, const struct metric *metric,
                                    const struct filter *filter, const struct sieve *sieve)
{
    struct sample *samples = NULL;
    arrsetcap(samples, arrlenu(profile->events) + 1);
    for (size_t i = 0; i < arrlenu(profile->events); i++) {
        const struct event *event = &profile->events[i];
        if (!(metric->kinds & KIND_BIT(event->kind)) || !sieve_passes(sieve, event))
            continue;
        struct sample sample = {.value = value_in_range(event, metric->unit, filter), .event = i};
        arrput(samples, sample);
    }
    return samples;
}

static int compare_times(const void *left, const void *right)
{
    const struct step_in_total *a = left, *b = right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

struct step_in_total *selection_steps(const struct profile *profile, const struct filter *filter,
                                      enum event_kind kind)
{
    size_t count = arrlenu(profile->processes);
    struct step_in_total *steps = NULL, *ends = xcalloc(count, sizeof *ends);
    bool *passes = xcalloc(count, sizeof *passes);
    for (size_t i = 0; i < count; i++) {
        passes[i] = filter_passes_process(filter, profile, i);
        ends[i].time_ns = profile->processes[i].end_ns;
    }
    for (size_t i = 0; i < arrlenu(profile->events); i++) {
        const struct event *event = &profile->events[i];
        process_id process = profile->threads[event->thread].process;
        if (event->kind != kind || !passes[process] ||
            (ends[process].time_ns && event->time_ns > ends[process].time_ns))
            continue;
        int64_t change =
            add_bounded(event->value, kind == EVENT_RESIDENT ? -ends[process].bytes : 0);
        arrput(steps, ((struct step_in_total){event->time_ns, change}));
        ends[process].bytes = add_bounded(ends[process].bytes, change);
    }
    for (size_t i = 0; i < count; i++)
        if (ends[i].bytes && ends[i].time_ns > 0 && ends[i].time_ns < INT64_MAX)
            arrput(steps, ((struct step_in_total){ends[i].time_ns + 1, -ends[i].bytes}));
    free(ends);
    free(passes);
    if (steps)
        qsort(steps, arrlenu(steps), sizeof *steps, compare_times);
    return steps;
}

int64_t selection_peak_ns(const struct profile *profile, const struct filter *filter)
{
    struct step_in_total *steps = selection_steps(profile, filter, EVENT_HELD);
    int64_t held = 0, peak = 0, peak_ns = 0;
    for (size_t i = 0; i < arrlenu(steps); i++) {
        int64_t time_ns = steps[i].time_ns > filter->since_ns ? steps[i].time_ns : filter->since_ns;
        if (filter->until_ns && time_ns > filter->until_ns)
            break;
        held = add_bounded(held, steps[i].bytes);
        bool settled = i + 1 == arrlenu(steps) || steps[i + 1].time_ns > time_ns;
        if (settled && held > peak) {
            peak = held;
            peak_ns = time_ns;
        }
    }
    arrfree(steps);
    return peak_ns;
}

struct holder {
    thread_id thread;
    stack_id stack;
    label_id labels;
};

static struct sample *select_held(const struct profile *profile, const struct metric *metric,
                                  const struct filter *filter, const struct sieve *sieve)
{
    int64_t moment_ns = filter->until_ns ? filter->until_ns : INT64_MAX;
    if (metric->sum == SUM_AT_PEAK)
        moment_ns = selection_peak_ns(profile, filter);
    struct sample *samples = NULL;
    struct holder *holders = NULL;
    struct index index = {0};
    arrput(holders, (struct holder){0});
    for (size_t i = 0; i < arrlenu(profile->events); i++) {
        const struct event *event = &profile->events[i];
        if (event->kind != EVENT_HELD || event->time_ns > moment_ns || !sieve_passes(sieve, event))
            continue;
        int64_t end_ns = profile->processes[profile->threads[event->thread].process].end_ns;
        if (metric->sum == SUM_AT_PEAK && end_ns && end_ns < moment_ns)
            continue;
        struct holder holder = {event->thread, event->stack, event->labels};
        size_t at = INDEX_INTERN(&index, holders, holder, sizeof holder) - 1;
        if (at == arrlenu(samples))
            arrput(samples, (struct sample){.event = i});
        samples[at].value = add_bounded(samples[at].value, event->value);
    }
    index_free(&index);
    arrfree(holders);
    return samples;
}

struct sample *selection_new(const struct profile *profile, const struct metric *metric,
                             const struct filter *filter)
{
    struct sieve sieve = sieve_new(filter, profile);
    struct sample *samples = metric->sum == SUM_EVENTS
                                 ? select_events(profile, metric, filter, &sieve)
                                 : select_held(profile, metric, filter, &sieve);
    sieve_free(&sieve);
    size_t kept = 0;
    int64_t room = MAX_TOTAL;
    for (size_t i = 0; i < arrlenu(samples); i++) {
        if (samples[i].value <= 0 || samples[i].value > room)
            continue;
        room -= samples[i].value;
        samples[kept++] = samples[i];
    }
    arrsetlen(samples, kept);
    return samples;
}
