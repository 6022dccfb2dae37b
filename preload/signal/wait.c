#include "signal/wait.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "pyshim/drift.h"
#include "signal/dispatch.h"
#include "signal/sample.h"

#define THRESHOLD_MIN_NS 20000
#define THRESHOLD_MAX_NS TIME_SECOND

/* The whole process aims at one stack in this many sampling periods. */
#define PERIODS_A_STACK 3

/* The threshold is set anew after this many stacks, or the time for them. */
#define WINDOW 64
#define OVERLOAD_MAX 8

/* No call that sleeps and is woken returns sooner. */
#define SLOW_CALL_NS 2000

#define GET(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define SET(field, value) atomic_store_explicit(&(field), value, memory_order_release)

_Alignas(4096) struct wait_bucket wait_buckets[WAIT_BUCKETS];

static _Alignas(64) _Atomic uint64_t threshold_ns = THRESHOLD_MIN_NS;

static struct {
    _Alignas(64) _Atomic uint64_t start_ns;
    _Atomic uint32_t stacks;
} window;

static void adapt(uint64_t now_ns, uint32_t new_stacks)
{
    uint64_t stacks = new_stacks + atomic_fetch_add(&window.stacks, new_stacks);
    uint64_t interval_ns = PERIODS_A_STACK * shim.period_ns;
    uint64_t length_ns = now_ns - GET(window.start_ns);
    if ((int64_t)length_ns <= 0 || (stacks < WINDOW && length_ns < WINDOW * interval_ns))
        return;
    SET(window.start_ns, now_ns);
    SET(window.stacks, 0);
    uint64_t old_ns = GET(threshold_ns);
    uint64_t sixteenths = 16 * stacks * interval_ns / length_ns;
    sixteenths = sixteenths < 16 * OVERLOAD_MAX ? sixteenths : 16 * OVERLOAD_MAX;
    uint64_t new_ns = (old_ns + old_ns * sixteenths / 16) / 2;
    new_ns = new_ns < THRESHOLD_MAX_NS ? new_ns : THRESHOLD_MAX_NS;
    SET(threshold_ns, new_ns > THRESHOLD_MIN_NS ? new_ns : THRESHOLD_MIN_NS);
}

/* Random, so that a loop cannot fall into step with it. */
static int64_t draw_interval_ns(uint64_t seed)
{
    return (int64_t)(wire_mix(seed, 1) % (2 * GET(threshold_ns)));
}

static void read_usage(const struct wait_state *wait, struct wire_tally *tally)
{
    struct rusage usage;
    struct timespec cpu = {0};
    usage.ru_nvcsw = usage.ru_nivcsw = 0;
    arch_syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, (long)&cpu, 0, 0);
    /* Between the two, since reading the CPU clock may let another thread run. */
    tally->time_ns = time_now_ns(CLOCK_MONOTONIC);
    arch_syscall(SYS_getrusage, RUSAGE_THREAD, (long)&usage, 0, 0);
    tally->cpu_ns = time_ns(cpu) - wait->cpu_base_ns;
    tally->blocked = (uint32_t)usage.ru_nvcsw - wait->blocked_base;
    tally->preempted = (uint32_t)usage.ru_nivcsw - wait->preempted_base;
}

/* Returns how often the thread has blocked. */
static uint32_t write_tally(struct thread *thread)
{
    struct wait_slot *slot = &thread->slot->wait;
    struct wire_tally *tally = ring_reserve(&thread->ring, WIRE_TALLY, sizeof *tally);
    if (!tally)
        return thread->wait.blocked_seen;
    tally->resumed_ns = GET(shim.shared->resumed_ns);
    read_usage(&thread->wait, tally);
    tally->thread = thread->id;
    tally->start_ns = thread->wait.start_ns;
    for (int kind = 0; kind < WAIT_KINDS; kind++)
        tally->called_ns[kind] = wait_called_ns(GET(slot->called[kind]), tally->time_ns);
    tally->slow_calls = thread->wait.slow_calls + (thread->wait.since_ns != 0);
    tally->number = GET(slot->tallies) + 1;
    SET(slot->tallies, tally->number);
    ring_commit(&thread->ring);
    thread->has_written = true;
    return tally->blocked;
}

void wait_tally(struct thread *thread)
{
    write_tally(thread);
    adapt(time_now_ns(CLOCK_MONOTONIC), 0);
}

/* A tally that finds no new context switch shows that the calls only computed. */
static bool has_blocked(struct thread *thread)
{
    uint32_t before = thread->wait.blocked_seen;
    thread->wait.blocked_seen = write_tally(thread);
    return thread->wait.blocked_seen != before;
}

/* The program's handlers are held off: one that left by longjmp would keep the ring for ever. */
static void write_stack(struct thread *thread, struct wire_measure measure, struct wait_site site)
{
    uint64_t mask;
    if (GET(shim.shared->paused) || dispatch_in_borrowed_memory() || !shelter_enter(&mask))
        return;
    if (sample_begin(thread)) {
        struct wire_registers registers;
        registers.value[ARCH_PC] = site.function;
        registers.value[ARCH_SP] = (uintptr_t)&site.frame[1];
        registers.value[ARCH_FP] = site.frame[0];
        registers.valid = 1U << ARCH_FP | 1U << ARCH_SP | 1U << ARCH_PC;
        if (measure.kind == WIRE_WAKE || has_blocked(thread))
            sample_write(thread, &measure, &registers);
        sample_end(thread);
    }
    shelter_leave(mask);
    adapt(measure.time_ns, 1);
}

static void join_bucket(uintptr_t lock, uint64_t due_ns)
{
    struct wait_bucket *bucket = wait_bucket_of(lock);
    bool is_first = bucket->waiters++ == 0;
    if (is_first || GET(bucket->lock) != lock)
        SET(bucket->lock, is_first ? lock : WAIT_ANY_LOCK);
    if (is_first || due_ns < GET(bucket->due_ns))
        SET(bucket->due_ns, due_ns);
}

static void close_call(struct thread *thread, uint64_t now_ns)
{
    struct wait_state *wait = &thread->wait;
    struct wait_slot *slot = &thread->slot->wait;
    SET(slot->since_ns, 0);
    SET(slot->called[wait->kind], 2 * wait_called_ns(GET(slot->called[wait->kind]), now_ns));
    wait->slow_calls += now_ns - wait->since_ns >= SLOW_CALL_NS;
    wait->since_ns = 0;
    wait->closed_ns = now_ns;
    if (wait->lock)
        wait_bucket_of(wait->lock)->waiters--;
    wait->lock = 0;
}

/* Of all locks only the GIL's parts lie inside _PyRuntime. */
static bool is_gil(uintptr_t lock)
{
    const struct wire_interpreter *interpreter = &shim.shared->interpreter;
    return lock >= interpreter->runtime_start && lock < interpreter->runtime_end;
}

void wait_begin(struct wait_call *call)
{
    struct thread *thread = this_thread;
    if (!thread)
        return;
    struct wait_state *wait = &thread->wait;
    struct wait_slot *slot = &thread->slot->wait;
    uint64_t now_ns = call->since_ns = time_now_ns(CLOCK_MONOTONIC);
    if (wait->since_ns)
        close_call(thread, now_ns);
    if (call->lock) {
        call->kind = is_gil(call->lock) ? WAIT_GIL : call->kind;
        int64_t due_in_ns = (int64_t)GET(threshold_ns);
        due_in_ns = wait->left_ns[call->kind] < due_in_ns ? wait->left_ns[call->kind] : due_in_ns;
        /* A longer wait for the GIL is blamed on its holders' CPU samples. In a busy process that
         * keeps every core from writing to the bucket at every wait. */
        call->is_announced =
            call->kind != WAIT_GIL || due_in_ns < drift_step_ns(2 * shim.period_ns);
        if (call->is_announced)
            join_bucket(call->lock, now_ns + due_in_ns);
    }
    wait->kind = call->kind;
    wait->lock = call->is_announced ? call->lock : 0;
    SET(slot->kind, call->kind);
    SET(slot->pc, call->site.function);
    SET(slot->sp, (uintptr_t)&call->site.frame[1]);
    SET(slot->fp, call->site.frame[0]);
    SET(slot->since_ns, now_ns);
    wait->since_ns = now_ns;
    _Atomic uint64_t *called = &slot->called[call->kind];
    SET(*called, 2 * (wait_called_ns(GET(*called), now_ns) - now_ns) + 1);
    call->near[0] = wait;
    call->near[1] = called;
}

/* A call that fell due only after its waker had passed leaves its turn to the next one, which is
 * due from the start and so gets a waker's stack too. */
static bool takes_turn(int64_t *left_ns, const struct wire_measure *measure, bool was_woken)
{
    bool was_due = *left_ns <= 0;
    *left_ns -= (int64_t)measure->value;
    if (*left_ns > 0)
        return false;
    uintptr_t lock = measure->detail[0];
    if (!was_due && was_woken &&
        GET(wait_bucket_of(lock)->blamed_ns) < measure->time_ns - measure->value)
        return false;
    *left_ns = draw_interval_ns(measure->time_ns);
    return true;
}

void wait_end(const struct wait_call *call, bool was_woken)
{
    __builtin_prefetch(call->near[0], 1);
    __builtin_prefetch(call->near[1], 1);
    __builtin_prefetch(&threshold_ns);
    struct thread *thread = this_thread;
    if (!thread || !call->since_ns)
        return;
    struct wait_state *wait = &thread->wait;
    uint64_t now_ns = time_now_ns(CLOCK_MONOTONIC);
    if (wait->since_ns)
        close_call(thread, now_ns);
    else if (wait->closed_ns) /* by a call in a signal handler, after which this one went on */
        thread->slot->wait.called[call->kind] += 2 * (now_ns - wait->closed_ns);
    struct wire_measure measure = {
        WIRE_WAIT, now_ns, now_ns - call->since_ns, {call->lock, call->kind}};
    if (measure.value < GET(threshold_ns)) {
        if (!takes_turn(&wait->left_ns[call->kind], &measure, was_woken && call->is_announced))
            return;
        measure.detail[1] |= WIRE_WAIT_POOLED;
    }
    write_stack(thread, measure, call->site);
}

void wait_wake(const void *lock, struct wait_site site)
{
    struct thread *thread = this_thread;
    struct wait_bucket *bucket = wait_bucket_of((uintptr_t)lock);
    uintptr_t wanted = GET(bucket->lock);
    if (!thread || (wanted != (uintptr_t)lock && wanted != WAIT_ANY_LOCK))
        return;
    uint64_t now_ns = time_now_ns(CLOCK_MONOTONIC);
    if (now_ns < GET(bucket->due_ns))
        return;
    SET(bucket->due_ns, now_ns + GET(threshold_ns));
    SET(bucket->blamed_ns, now_ns);
    write_stack(thread, (struct wire_measure){WIRE_WAKE, now_ns, 0, {(uintptr_t)lock, 0}}, site);
}

void wait_forget(void)
{
    if (shim.wants_wall)
        arch_syscall(SYS_madvise, (long)wait_buckets, sizeof wait_buckets, MADV_DONTNEED, 0);
}

void wait_thread_start(struct thread *thread, bool is_new)
{
    struct wait_state *wait = &thread->wait;
    struct wait_slot *slot = &thread->slot->wait;
    SET(slot->self, (uintptr_t)pthread_self());
    SET(slot->stack_top, thread->stack_top);
    if (!shim.wants_wall)
        return;
    struct wait_state before = *wait;
    *wait = (struct wait_state){0};
    struct wire_tally base = {.time_ns = time_now_ns(CLOCK_MONOTONIC)};
    if (!is_new)
        read_usage(wait, &base);
    wait->cpu_base_ns = base.cpu_ns;
    wait->blocked_base = base.blocked;
    wait->preempted_base = base.preempted;
    for (int kind = 0; kind < WAIT_KINDS; kind++) {
        wait->left_ns[kind] = before.left_ns[kind];
        SET(slot->called[kind], 0);
    }
    SET(slot->tallies, 0);
    wait->start_ns = base.time_ns;
    SET(slot->start_ns, base.time_ns);
}

void wait_thread_end(struct thread *thread)
{
    if (!shim.wants_wall || !thread || !sample_begin(thread))
        return;
    if (thread->wait.since_ns)
        close_call(thread, time_now_ns(CLOCK_MONOTONIC));
    if (!GET(shim.shared->paused))
        write_tally(thread);
    SET(thread->slot->wait.start_ns, 0);
    sample_end(thread);
}
