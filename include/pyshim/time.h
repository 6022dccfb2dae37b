/* Times as nanoseconds. */
#ifndef PYSHIM_TIME_H
#define PYSHIM_TIME_H

#include <stdint.h>
#include <time.h>

#define TIME_MS UINT64_C(1000000)
#define TIME_SECOND UINT64_C(1000000000)

static inline uint64_t time_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * TIME_SECOND + (uint64_t)time.tv_nsec;
}

static inline struct timespec time_spec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / TIME_SECOND), (long)(ns % TIME_SECOND)};
}

/* 0 if the clock is gone. CLOCK_MONOTONIC takes no system call. */
static inline uint64_t time_now_ns(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return time_ns(time);
}

#endif
