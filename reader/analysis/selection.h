/* Picks the events that a metric weighs and a filter lets through. */
#ifndef PYSHIM_ANALYSIS_SELECTION_H
#define PYSHIM_ANALYSIS_SELECTION_H

#include <regex.h>

#include "analysis/metric.h"

/* All zeros lets everything through. The lists are stb_ds arrays. */
struct filter {
    const char **threads;       /* any of: a thread id, or a glob for the name */
    const char **processes;     /* any of: a pid, "rank:N", "host:GLOB", or part of the command */
    const char **labels;        /* all of: "KEY" or "KEY=GLOB" */
    regex_t *matches;           /* each must match a frame of the stack */
    regex_t *excludes;          /* none may */
    int64_t since_ns, until_ns; /* since the Unix epoch; 0 for no bound */
};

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

/* When the processes that pass the filter held the most memory; 0 if they never held any. */
int64_t selection_peak_ns(const struct profile *profile, const struct filter *filter);

bool filter_passes_process(const struct filter *filter, const struct profile *profile,
                           process_id process);

/* By the thread and its process. */
bool filter_passes_thread(const struct filter *filter, const struct profile *profile,
                          thread_id thread);

bool filter_is_empty(const struct filter *filter);

/* The value of the innermost label with this key, or NULL. */
const char *selection_label(const struct profile *profile, label_id labels, const char *key);

#endif
