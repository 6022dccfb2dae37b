/* The perf event that times a thread's user-mode work. */
#ifndef PYSHIM_LAUNCH_CLOCKS_H
#define PYSHIM_LAUNCH_CLOCKS_H

#include <stdbool.h>
#include <stdint.h>

/* Opens a disabled event on thread `tid`, or on the caller if that is 0. -1 and errno on failure.
 */
int clocks_perf_open(int tid, uint64_t period_ns);

/* 0 if perf events are allowed, or else an errno value. It survives a seccomp filter that kills
 * the caller of perf_event_open, and reports that as EPERM. */
int clocks_perf_refusal(void);

/* Before Linux 5.9 a CPU timer signals from the tick itself. One that counted kernel time would
 * then fail the system call that the tick fell in with EINTR, or cut its transfer short. */
bool clocks_may_time_kernel(void);

#define CLOCKS_KERNEL_UNTIMED                                                                      \
    "time in the kernel is shown as missing, since before Linux 5.9 sampling it would interrupt "  \
    "system calls"

#endif
