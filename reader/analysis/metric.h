/* What a view or export weighs. */
#ifndef PYSHIM_ANALYSIS_METRIC_H
#define PYSHIM_ANALYSIS_METRIC_H

#include "profile/profile.h"

#define KIND_BIT(kind) (1u << (kind))

enum unit {
    UNIT_NS,
    UNIT_BYTES,
};

enum metric_sum {
    SUM_EVENTS,  /* every event counts */
    SUM_AT_PEAK, /* events are changes, added up to the moment of the highest total */
    SUM_AT_END,
};

struct metric {
    const char *name;  /* as --metric takes it */
    const char *title; /* in a sentence: "1.2 s of CPU" */
    enum unit unit;
    uint32_t kinds; /* KIND_BITs */
    enum metric_sum sum;
    const char *record_option; /* that a run needs for it; NULL if none */
    uint32_t proof;            /* kinds of which any shows that the run had that option */
};

enum metric_id {
    METRIC_CPU,
    METRIC_WALL,
    METRIC_GIL_WAIT,
    METRIC_LOCK_WAIT,
    METRIC_ALLOCATED,
    METRIC_PEAK,
    METRIC_LEAKED,
    METRIC_AWAIT,
    METRIC_COUNT,
};

extern const struct metric metrics[METRIC_COUNT];

/* NULL if there is none of that name. */
const struct metric *metric_find(const char *name);

/* Whether the run recorded what the metric needs. */
bool metric_recorded(const struct metric *metric, const struct profile *profile);

#endif
