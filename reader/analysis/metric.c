#include "analysis/metric.h"

#include "base/containers.h"

enum {
    CPU_KINDS = KIND_BIT(EVENT_USER) | KIND_BIT(EVENT_KERNEL),
    WAIT_KINDS = KIND_BIT(EVENT_READY) | KIND_BIT(EVENT_GIL_WAIT) | KIND_BIT(EVENT_LOCK_WAIT) |
                 KIND_BIT(EVENT_IO) | KIND_BIT(EVENT_SLEEP) | KIND_BIT(EVENT_IDLE),
    MEMORY_KINDS = KIND_BIT(EVENT_ALLOCATED) | KIND_BIT(EVENT_HELD) | KIND_BIT(EVENT_RESIDENT),
};

const struct metric metrics[METRIC_COUNT] = {
    [METRIC_CPU] = {"cpu", "CPU", UNIT_NS, CPU_KINDS, SUM_EVENTS, NULL, 0},
    [METRIC_WALL] = {"wall", "wall time", UNIT_NS, CPU_KINDS | WAIT_KINDS, SUM_EVENTS, "--wall",
                     WAIT_KINDS},
    [METRIC_GIL_WAIT] = {"gil-wait", "waiting for the GIL", UNIT_NS, KIND_BIT(EVENT_GIL_WAIT),
                         SUM_EVENTS, "--wall", WAIT_KINDS},
    [METRIC_LOCK_WAIT] = {"lock-wait", "waiting for locks", UNIT_NS, KIND_BIT(EVENT_LOCK_WAIT),
                          SUM_EVENTS, "--wall", WAIT_KINDS},
    [METRIC_ALLOCATED] = {"allocated", "allocations", UNIT_BYTES, KIND_BIT(EVENT_ALLOCATED),
                          SUM_EVENTS, "--memory", MEMORY_KINDS},
    [METRIC_PEAK] = {"peak", "memory held at the peak", UNIT_BYTES, KIND_BIT(EVENT_HELD),
                     SUM_AT_PEAK, "--memory", MEMORY_KINDS},
    [METRIC_LEAKED] = {"leaked", "memory held at the end", UNIT_BYTES, KIND_BIT(EVENT_HELD),
                       SUM_AT_END, "--memory", MEMORY_KINDS},
    [METRIC_AWAIT] = {"await", "time in suspended tasks", UNIT_NS, KIND_BIT(EVENT_AWAIT),
                      SUM_EVENTS, "--wall", KIND_BIT(EVENT_AWAIT)},
};

const struct metric *metric_find(const char *name)
{
    for (size_t i = 0; i < METRIC_COUNT; i++)
        if (strcmp(metrics[i].name, name) == 0)
            return &metrics[i];
    return NULL;
}

bool metric_recorded(const struct metric *metric, const struct profile *profile)
{
    if (!metric->proof)
        return true;
    for (size_t i = 0; i < arrlenu(profile->events); i++)
        if (metric->proof & KIND_BIT(profile->events[i].kind))
            return true;
    return false;
}
