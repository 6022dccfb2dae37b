#include "analysis/quality.h"

#include "base/containers.h"

/* A damaged capture's figures may be anything: they wrap, and never trap. */
static void add(int64_t *sum, uint64_t value)
{
    *sum = (int64_t)((uint64_t)*sum + value);
}

static void cover(struct quality *quality, int64_t time_ns)
{
    if (time_ns <= 0)
        return;
    if (!quality->start_ns || time_ns < quality->start_ns)
        quality->start_ns = time_ns;
    if (time_ns > quality->end_ns)
        quality->end_ns = time_ns;
}

struct quality quality_measure(const struct profile *profile)
{
    struct quality quality = {.period_ns = (int64_t)quality_first_process(profile)->period_ns};
    for (size_t i = 0; i < arrlenu(profile->events); i++) {
        const struct event *event = &profile->events[i];
        cover(&quality, event->time_ns);
        if (event->kind == EVENT_USER || event->kind == EVENT_KERNEL) {
            quality.samples++;
            add(&quality.seen_ns, event->value);
        }
    }
    for (size_t i = 1; i < arrlenu(profile->processes); i++) {
        const struct process *process = &profile->processes[i];
        for (size_t counter = 0; counter < COUNTER_COUNT; counter++)
            add(&quality.counters[counter], process->counters[counter]);
        if (process->end_ns) { /* else this may be one window of a long life */
            cover(&quality, process->start_ns);
            cover(&quality, process->end_ns);
        }
    }
    quality.clock = quality.counters[COUNTER_PERF_SAMPLES] ? "perf" : "timer";
    return quality;
}

const struct process *quality_first_process(const struct profile *profile)
{
    const struct process *first = &profile->processes[arrlen(profile->processes) > 1];
    for (size_t i = 1; i < arrlenu(profile->processes); i++)
        if (profile->processes[i].start_ns < first->start_ns)
            first = &profile->processes[i];
    return first;
}
