/* What a whole profile holds, and how well it covers its run. No filter applies. */
#ifndef PYSHIM_ANALYSIS_QUALITY_H
#define PYSHIM_ANALYSIS_QUALITY_H

#include "profile/profile.h"

struct quality {
    int64_t samples;                 /* of CPU time */
    int64_t seen_ns;                 /* their time */
    int64_t counters[COUNTER_COUNT]; /* summed over the processes */
    int64_t start_ns, end_ns;
    int64_t period_ns;
    const char *clock; /* "perf" or "timer" */
};

struct quality quality_measure(const struct profile *profile);

/* The process that started first; entry 0 if there is none. */
const struct process *quality_first_process(const struct profile *profile);

#endif
