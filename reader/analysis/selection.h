/* Picks the events that a metric weighs and a filter lets through. */
#ifndef PYSHIM_ANALYSIS_SELECTION_H
#define PYSHIM_ANALYSIS_SELECTION_H

#include "analysis/filter.h"
#include "analysis/metric.h"

/* What one event adds to a metric: its time within the range, or its bytes. Under `peak` and
 * `leaked` it is all that the event's thread, stack and labels held then. */
struct sample {
    int64_t value;  /* above 0 */
    uint32_t event; /* an index into profile->events */
    uint32_t node;  /* its stack as displayed; set by analysis_new */
};

/* An stb_ds array, in the order of the events. */
struct sample *selection_new(const struct profile *profile, const struct metric *metric,
                             const struct filter *filter);

struct step_in_total {
    int64_t time_ns, bytes;
};

/* Each change in the total of EVENT_HELD, EVENT_UNTOUCHED or EVENT_RESIDENT over the processes that
 * pass the filter, as an stb_ds array in order of time. A process gives up all it has just after
 * its end. */
struct step_in_total *selection_steps(const struct profile *profile, const struct filter *filter,
                                      enum event_kind kind);

/* When the processes that pass the filter held the most memory; 0 if they never held any. */
int64_t selection_peak_ns(const struct profile *profile, const struct filter *filter);

#endif
