/* Turns the signals of a thread's two clocks into weighted samples. */
#ifndef PYSHIM_SIGNAL_CLOCK_H
#define PYSHIM_SIGNAL_CLOCK_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct thread;

enum clock_perf {
    CLOCK_PERF_NONE, /* signals from one that is not closed yet are ignored */
    CLOCK_PERF_ASKED,
    CLOCK_PERF_SEEN, /* it signals, but the ticks so far still cover the present */
    CLOCK_PERF_RUNNING,
};

struct clock_state {
    int timer;                /* the kernel's id, or -1 */
    volatile bool is_resting; /* it has seen that the process is paused */
    enum clock_perf perf;
    uint64_t user_ns, kernel_ns;               /* the tick-based clocks at the last tick */
    uint64_t user_credit_ns, kernel_credit_ns; /* time short of a period, not sampled yet */
    uint64_t charged_ns;  /* the precise CPU clock, as far as weights have accounted for it */
    int64_t drift_ns;     /* as of the last tick: see drift.h */
    uint64_t owed_ns[2];  /* user and kernel time of skipped samples */
    int64_t calm_ns;      /* user time, less kernel time many times over: see pace_timer */
    uint64_t unplaced_ns; /* kernel time that the slow timer has counted without its stack */
    bool is_slow;
    bool is_restless; /* see judge_switches */
    uint64_t next_judged_ns;
    uint64_t judged_ns, switches; /* the precise clock and the count when it last did */
    uint32_t skips;               /* samples still to skip after a long walk */
};

/* Starts the calling thread's CPU timer. `is_new` says that its clocks began at zero just now. */
bool clock_start(struct thread *thread, bool is_new);

/* Stops the clock of a thread that is ending. A thread too short to steer its own weights leaves
 * its drift to the first ticks of the threads that follow. */
void clock_end(struct thread *thread);

/* Ends the rest of a thread, which may be another one, once the process is no longer paused. */
void clock_wake(struct thread *thread);

/* Stops the timer and waits, briefly, until the reader has closed the perf event too. */
void clock_silence(struct thread *thread);

/* Whether one of our clocks sent this SAMPLE_SIGNAL to the calling thread. */
bool clock_sent(const siginfo_t *info);

/* Handles a signal for which clock_sent is true. Leaves errno alone. */
void clock_handle(const siginfo_t *info, const ucontext_t *context);

#endif
