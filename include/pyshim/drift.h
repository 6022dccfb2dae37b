/* Drift is CPU time by the precise clock less the time that samples were charged with. On a busy
 * machine ticks favour or miss a thread by 20% or more, so their weights are steered against it. */
#ifndef PYSHIM_DRIFT_H
#define PYSHIM_DRIFT_H

#include "pyshim/time.h"

/* The usual kernel's. */
#define DRIFT_TICK_NS (4 * TIME_MS)

/* In steps. A larger drift is forgotten, since it belongs to code that ran long ago. */
#define DRIFT_MAX 8

/* Sampling alone keeps the drift within one step. */
static inline int64_t drift_step_ns(uint64_t period_ns)
{
    return (int64_t)(DRIFT_TICK_NS + period_ns % (2 * TIME_SECOND));
}

static inline int64_t drift_clamp(int64_t drift_ns, uint64_t period_ns)
{
    int64_t limit_ns = DRIFT_MAX * drift_step_ns(period_ns);
    return drift_ns > limit_ns ? limit_ns : drift_ns < -limit_ns ? -limit_ns : drift_ns;
}

/* The weight of ticks that stand for `value_ns`. The drift must be known before them, so that it
 * does not depend on the stack being weighed. */
static inline uint64_t drift_steer(uint64_t value_ns, int64_t drift_ns, uint64_t period_ns)
{
    int64_t steps = drift_ns / drift_step_ns(period_ns);
    int64_t steered_ns = (int64_t)value_ns + steps * (int64_t)(DRIFT_TICK_NS / 2);
    return value_ns && steered_ns > (int64_t)value_ns / 4 ? (uint64_t)steered_ns : value_ns / 4;
}

#endif
