/* Moments in time, as users type and read them. */
#ifndef PYSHIM_BASE_MOMENT_H
#define PYSHIM_BASE_MOMENT_H

#include <stdbool.h>
#include <stdint.h>

#include "base/quantity.h"

#define NS_PER_S INT64_C(1000000000)

/* Takes "1.5s" (also us, ms, m, h, d) after `start_ns`, "-10m" before `end_ns`, or a local time:
 * "2027-01-02", "2027-01-02 14:30[:05]", or "14:30[:05]" on the day of `end_ns`. All are
 * nanoseconds since the Unix epoch, and the result is above 0. False if it is none of these. */
bool moment_parse(const char *text, int64_t start_ns, int64_t end_ns, int64_t *moment_ns);

/* "2027-01-02 14:30:05", in local time. */
struct quantity moment_format(int64_t moment_ns);

#endif
