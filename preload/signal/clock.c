/* User time comes from a perf event, which an ordinary user may have for user mode only. Kernel
 * time comes from a timer on the thread's tick-based CPU clock, whose signal arrives as the system
 * call or page fault returns. Until the perf event runs, the timer stands for user time too. */
#include "signal/clock.h"

#include <sys/resource.h>

#include "pyshim/drift.h"
#include "signal/arch.h"
#include "signal/sample.h"

/* The calling thread's tick-based clocks, as the kernel's MAKE_THREAD_CPUCLOCK numbers them. */
#define TICK_CLOCK_ALL (-4)
#define TICK_CLOCK_USER (-3)

/* No longer than any kernel's tick, so that each tick is seen with its own stack. */
#define TIMER_INTERVAL_NS 1000000

/* A tick's signal costs a third of a sample, and tells nothing of a thread that stays in user mode.
 * So the timer slows down once a thread has been calm for a while: it has then spent less than one
 * part in CALM_PARTS in the kernel. */
#define SLOW_INTERVAL_NS (20 * TIME_MS)
#define CALM_PARTS 40
#define CALM_NS ((int64_t)TIME_SECOND)
#define CALM_MAX_NS (CALM_NS + 4 * CALM_PARTS * (int64_t)DRIFT_TICK_NS)

/* The kernel sets a perf event's timer at each context switch, which in a virtual machine costs a
 * sixth of a sample. A thread that switches this often, in a period and in a millisecond, does
 * without. It is too restless to fall into step with the ticks. */
#define RESTLESS_SWITCHES 8
#define JUDGE_INTERVAL_NS (64 * TIME_MS)

/* On a busy machine the ticks can miss such a thread. At this drift, in steps, it goes back to the
 * perf event for a while. */
#define DRIFT_OF_RESTLESS (DRIFT_MAX / 2)
#define MISSED_INTERVAL_NS TIME_SECOND

/* Of CPU time, between a paused thread's looks at whether it still is. */
#define RESTING_INTERVAL_NS (100 * TIME_MS)

#define SILENCE_WAIT_MS 1000

/* A generous cost of walking one frame. Walks may take a quarter of a thread's time. */
#define FRAME_COST_NS 25
#define WALK_SHARE 4

/* In steps. The perf event counts the time that a hypervisor steals, but is the better clock: its
 * weights give way only where the ticks' cannot. */
#define DRIFT_OF_PERF (-3)

static uint64_t read_clock(long clock)
{
    struct timespec time = {0};
    arch_syscall(SYS_clock_gettime, clock, (long)&time, 0, 0);
    return time_ns(time);
}

/* Advances `*last_ns`, and returns by how much. */
static uint64_t advance(uint64_t *last_ns, uint64_t now_ns)
{
    uint64_t step = now_ns > *last_ns ? now_ns - *last_ns : 0;
    *last_ns += step;
    return step;
}

static void read_ticks(struct clock_state *clock, uint64_t *user_ns, uint64_t *kernel_ns)
{
    /* In this order, a tick between the two reads cannot pass for kernel time. */
    uint64_t all = read_clock(TICK_CLOCK_ALL);
    uint64_t user = read_clock(TICK_CLOCK_USER);
    *user_ns = advance(&clock->user_ns, user);
    *kernel_ns = advance(&clock->kernel_ns, all > user ? all - user : 0);
}

/* An interval of 0 stops it. */
static bool set_timer(const struct clock_state *clock, uint64_t interval_ns)
{
    struct itimerspec times = {time_spec(interval_ns), time_spec(interval_ns)};
    return arch_syscall(SYS_timer_settime, clock->timer, 0, (long)&times, 0) == 0;
}

/* Leaves out all time up to now. */
static void rebase(struct clock_state *clock)
{
    uint64_t before_ns;
    read_ticks(clock, &before_ns, &before_ns);
    clock->charged_ns = read_clock(CLOCK_THREAD_CPUTIME_ID);
    clock->drift_ns = 0;
    clock->unplaced_ns = 0;
}

static void want_perf(struct thread *thread, bool is_wanted)
{
    thread->clock.perf = is_wanted ? CLOCK_PERF_ASKED : CLOCK_PERF_NONE;
    atomic_store(&thread->slot->perf_wanted, is_wanted ? thread->id.serial : 0);
}

/* The reader opens the perf event when the pause ends, and its first signal wakes the thread. */
static bool rest(struct thread *thread)
{
    thread->clock.is_resting = true;
    thread->clock.is_slow = false;
    if (shim.wants_perf)
        want_perf(thread, true);
    return set_timer(&thread->clock,
                     atomic_load(&shim.shared->needs_no_timer) ? 0 : RESTING_INTERVAL_NS);
}

void clock_wake(struct thread *thread)
{
    struct clock_state *clock = &thread->clock;
    if (!clock->is_resting)
        return;
    if (thread == this_thread) {
        rebase(clock);
        clock->is_resting = false;
    }
    set_timer(clock, TIMER_INTERVAL_NS);
}

bool clock_start(struct thread *thread, bool is_new)
{
    struct clock_state *clock = &thread->clock;
    /* Credits start at random, so that threads shorter than a period add up to their share. */
    uint64_t credit_ns = wire_mix(time_now_ns(CLOCK_MONOTONIC), thread->id.tid) % shim.period_ns;
    *clock = (struct clock_state){
        .timer = -1, .user_credit_ns = credit_ns, .kernel_credit_ns = credit_ns};
    if (is_new)
        clock->drift_ns = atomic_load(&shim.ended_drift_ns);
    else
        rebase(clock);
    struct sigevent event = {
        .sigev_value.sival_ptr = &shim,
        .sigev_signo = SAMPLE_SIGNAL,
        .sigev_notify = SIGEV_THREAD_ID,
        ._sigev_un._tid = (int)thread->id.tid,
    };
    long ticks = shim.times_kernel ? TICK_CLOCK_ALL : TICK_CLOCK_USER;
    return arch_syscall(SYS_timer_create, ticks, (long)&event, (long)&clock->timer, 0) == 0 &&
           (atomic_load(&shim.shared->paused) ? rest(thread) : set_timer(clock, TIMER_INTERVAL_NS));
}

static void clock_stop(struct thread *thread)
{
    if (thread->clock.timer >= 0)
        arch_syscall(SYS_timer_delete, thread->clock.timer, 0, 0, 0);
    thread->clock.timer = -1;
}

void clock_end(struct thread *thread)
{
    struct clock_state *clock = &thread->clock;
    clock_stop(thread);
    /* Once the perf event runs, the thread has steered itself. */
    if (clock->perf == CLOCK_PERF_RUNNING || clock->is_resting || !shim.times_kernel)
        return;
    int64_t own_ns = (int64_t)(read_clock(CLOCK_THREAD_CPUTIME_ID) - clock->charged_ns);
    int64_t sum_ns = atomic_fetch_add(&shim.ended_drift_ns, own_ns) + own_ns;
    atomic_fetch_add(&shim.ended_drift_ns, drift_clamp(sum_ns, shim.period_ns) - sum_ns);
}

void clock_silence(struct thread *thread)
{
    clock_stop(thread);
    atomic_store(&thread->slot->perf_wanted, 0);
    for (int waited_ms = 0; atomic_load(&thread->slot->perf_served) && waited_ms < SILENCE_WAIT_MS;
         waited_ms++) {
        sample_wake_reader(time_now_ns(CLOCK_MONOTONIC));
        arch_syscall(SYS_nanosleep, (long)&(struct timespec){.tv_nsec = TIME_MS}, 0, 0, 0);
    }
}

bool clock_sent(const siginfo_t *info)
{
    /* The kernel sends SIGURG for a socket with SI_KERNEL, so POLL_IN is a perf event's: ours, or
     * that of this thread before an exec. */
    return info->si_code == POLL_IN ||
           (info->si_code == SI_TIMER && info->si_value.sival_ptr == &shim);
}

static void take(struct thread *thread, enum wire_sample_kind kind, uint64_t value_ns,
                 const ucontext_t *context)
{
    struct clock_state *clock = &thread->clock;
    uint64_t *owed_ns = &clock->owed_ns[kind == WIRE_KERNEL];
    *owed_ns += value_ns;
    if (clock->skips || !sample_begin(thread)) {
        clock->skips -= clock->skips > 0;
        atomic_fetch_add_explicit(&thread->slot->skipped, 1, memory_order_relaxed);
        return;
    }
    if (shim.wants_wall)
        wait_tally(thread);
    struct wire_measure measure = {kind, time_now_ns(CLOCK_MONOTONIC), *owed_ns, {0, 0}};
    struct wire_registers registers;
    arch_registers_of(&registers, context);
    if (!sample_write(thread, &measure, &registers))
        atomic_fetch_add_explicit(&thread->slot->lost_ns, *owed_ns, memory_order_relaxed);
    if (!thread->has_put_off)
        *owed_ns = 0;
    /* By frames, not by the clock, which would count the time that the thread was preempted. */
    uint64_t frames = (uint64_t)thread->native.walk.count + thread->native.walk.omitted +
                      thread->python.walk.count + thread->python.walk.omitted;
    clock->skips = (uint32_t)(frames * FRAME_COST_NS * WALK_SHARE / shim.period_ns);
    sample_end(thread);
}

/* Thins ticks down to the rate that was asked for. */
static void take_tick(struct thread *thread, enum wire_sample_kind kind, uint64_t value_ns,
                      uint64_t *credit_ns, const ucontext_t *context)
{
    if (value_ns < shim.period_ns) {
        *credit_ns += value_ns;
        if (*credit_ns < shim.period_ns)
            return;
        *credit_ns -= shim.period_ns;
        value_ns = shim.period_ns;
    }
    take(thread, kind, value_ns, context);
}

static void measure_drift(struct clock_state *clock)
{
    uint64_t precise_ns = read_clock(CLOCK_THREAD_CPUTIME_ID);
    clock->drift_ns = drift_clamp((int64_t)(precise_ns - clock->charged_ns), shim.period_ns);
    clock->charged_ns = precise_ns - (uint64_t)clock->drift_ns;
}

static uint64_t charge_ticks(struct clock_state *clock, uint64_t value_ns)
{
    value_ns = drift_steer(value_ns, clock->drift_ns, shim.period_ns);
    clock->charged_ns += value_ns;
    return value_ns;
}

/* The slow timer counts every tick, but has the stack of the last one only. The others' kernel time
 * goes to the next that it does find in the kernel; if none comes, to one of the quick timer's. */
static uint64_t place_kernel(struct clock_state *clock, uint64_t kernel_ns,
                             const ucontext_t *context)
{
    if (!kernel_ns || (!clock->is_slow && clock->unplaced_ns < SLOW_INTERVAL_NS))
        return kernel_ns;
    kernel_ns += clock->unplaced_ns;
    clock->unplaced_ns = clock->is_slow && !arch_left_kernel(context) ? kernel_ns : 0;
    return kernel_ns - clock->unplaced_ns;
}

static void pace_timer(struct clock_state *clock, uint64_t user_ns, uint64_t kernel_ns)
{
    int64_t calm_ns = clock->calm_ns + (int64_t)user_ns - CALM_PARTS * (int64_t)kernel_ns;
    clock->calm_ns = calm_ns < 0 ? 0 : calm_ns < CALM_MAX_NS ? calm_ns : CALM_MAX_NS;
    bool is_slow = clock->perf == CLOCK_PERF_RUNNING && clock->calm_ns >= CALM_NS &&
                   clock->unplaced_ns < SLOW_INTERVAL_NS;
    if (is_slow != clock->is_slow)
        set_timer(clock, is_slow ? SLOW_INTERVAL_NS : TIMER_INTERVAL_NS);
    clock->is_slow = is_slow;
}

static void judge_switches(struct clock_state *clock)
{
    uint64_t now_ns = clock->charged_ns + (uint64_t)clock->drift_ns;
    if (clock->drift_ns >= DRIFT_OF_RESTLESS * drift_step_ns(shim.period_ns)) {
        clock->is_restless = false;
        clock->next_judged_ns = now_ns + MISSED_INTERVAL_NS;
    }
    if (now_ns < clock->next_judged_ns)
        return;
    clock->next_judged_ns = now_ns + JUDGE_INTERVAL_NS;
    struct rusage usage;
    usage.ru_nvcsw = usage.ru_nivcsw = 0;
    arch_syscall(SYS_getrusage, RUSAGE_THREAD, (long)&usage, 0, 0);
    uint64_t switches = advance(&clock->switches, (uint64_t)(usage.ru_nvcsw + usage.ru_nivcsw));
    uint64_t span_ns = shim.period_ns < TIME_MS ? shim.period_ns : TIME_MS;
    uint64_t limit = clock->is_restless ? RESTLESS_SWITCHES / 2 : RESTLESS_SWITCHES;
    clock->is_restless = switches * span_ns > limit * advance(&clock->judged_ns, now_ns);
}

/* Not at the thread's start: most short or idle threads never need an event. */
static void choose_clock(struct thread *thread)
{
    struct clock_state *clock = &thread->clock;
    if (!shim.needs_perf)
        judge_switches(clock);
    if (clock->is_restless == (clock->perf == CLOCK_PERF_NONE))
        return;
    want_perf(thread, !clock->is_restless);
    sample_wake_reader(time_now_ns(CLOCK_MONOTONIC));
}

static void handle_tick(struct thread *thread, const ucontext_t *context)
{
    struct clock_state *clock = &thread->clock;
    uint64_t user_ns;
    uint64_t kernel_ns;
    read_ticks(clock, &user_ns, &kernel_ns);
    uint64_t user_value_ns = charge_ticks(clock, clock->perf < CLOCK_PERF_SEEN ? user_ns : 0);
    uint64_t kernel_value_ns = place_kernel(clock, charge_ticks(clock, kernel_ns), context);
    measure_drift(clock);
    take_tick(thread, WIRE_USER_TICK, user_value_ns, &clock->user_credit_ns, context);
    if (shim.times_kernel)
        take_tick(thread, WIRE_KERNEL, kernel_value_ns, &clock->kernel_credit_ns, context);

    sample_prepare_ring(thread);
    if (shim.wants_perf)
        choose_clock(thread);
    pace_timer(clock, user_ns, kernel_ns);
}

static void handle_perf(struct thread *thread, const ucontext_t *context)
{
    struct clock_state *clock = &thread->clock;
    uint64_t value_ns;
    if (clock->perf == CLOCK_PERF_RUNNING) {
        bool is_ahead = clock->drift_ns <= DRIFT_OF_PERF * drift_step_ns(shim.period_ns);
        value_ns = shim.period_ns - (is_ahead ? shim.period_ns / 8 : 0);
        clock->charged_ns += value_ns;
    } else {
        /* A tick stands for a whole tick's time wherever it falls, so the ticks may be ahead of
         * the true clock or behind it. The first sample makes up the difference, and the half
         * period that follows a thread's last sample on average. */
        clock->perf = CLOCK_PERF_SEEN;
        value_ns = advance(&clock->charged_ns, read_clock(CLOCK_THREAD_CPUTIME_ID));
        if (!value_ns)
            return;
        value_ns += shim.period_ns / 2;
        clock->perf = CLOCK_PERF_RUNNING;
    }
    take(thread, WIRE_USER_PERF, value_ns, context);
}

void clock_handle(const siginfo_t *info, const ucontext_t *context)
{
    struct thread *thread = this_thread;
    while (atomic_load_explicit(&shim.halts, memory_order_relaxed))
        arch_syscall(SYS_pause, 0, 0, 0, 0);
    if (!thread)
        return;
    if (atomic_load_explicit(&shim.shared->paused, memory_order_relaxed))
        rest(thread);
    else if (thread->clock.is_resting)
        clock_wake(thread);
    else if (info->si_code == SI_TIMER)
        handle_tick(thread, context);
    else if (thread->clock.perf != CLOCK_PERF_NONE)
        handle_perf(thread, context);
}
