/* The real handlers. What is not ours goes to the program, as the kernel would have sent it. */
#include "signal/dispatch.h"

#include "signal/clock.h"

#define STANDARD_BITS (UINT64_C(0x7fffffff) & ~UNBLOCKABLE_BITS)
#define UNCHECKED_MAX 64

#ifndef BUS_MCEERR_AO
#define BUS_MCEERR_AO 5
#endif

_Atomic int dispatch_unguarded;
_Thread_local volatile bool dispatch_woke_needlessly;

_Thread_local bool dispatch_faults_blocked;
static _Atomic bool is_displaced; /* by more intruders than action_defend has room for */

/* The fault signals stay open during a sample. One that a process sends then waits here. */
static _Thread_local struct {
    volatile bool is_sampling;
    volatile uint64_t bits;
    siginfo_t info[2];
} postponed;

static void call_program(const struct action *action, siginfo_t *info, ucontext_t *context)
{
    if (action->flags & SA_RESETHAND) {
        struct action reset = *action;
        reset.handler = SIG_DFL;
        if (dispatch_in_borrowed_memory())
            kernel_action(info->si_signo, &reset, NULL);
        else
            action_set(info->si_signo, &reset);
    }
    /* The kernel passes all three arguments, with or without SA_SIGINFO. */
    action->handler_with_info(info->si_signo, info, context);
}

/* `mask` is the program's. Its other signals are blocked by now. */
static void open_faults(uint64_t mask)
{
    postponed.is_sampling = true;
    if (mask & FAULT_BITS)
        kernel_mask(SIG_UNBLOCK, FAULT_BITS);
}

static void close_faults(uint64_t mask)
{
    if (postponed.bits || mask & FAULT_BITS)
        kernel_mask(SIG_BLOCK, FAULT_BITS);
    postponed.is_sampling = false;
    if (postponed.bits & SIGNAL_BIT(SIGSEGV))
        held_requeue(&postponed.info[0]);
    if (postponed.bits & SIGNAL_BIT(SIGBUS))
        held_requeue(&postponed.info[1]);
    postponed.bits = 0;
}

static void look_for_intruders(void)
{
    is_displaced = !action_defend(SIGSEGV) || !action_defend(SIGBUS);
}

bool shelter_enter(uint64_t *mask)
{
    /* Without a perf event, a thread that the ticks miss takes no sample that would look. */
    if (!dispatch_unguarded && this_thread && this_thread->clock.perf != CLOCK_PERF_RUNNING &&
        !dispatch_in_borrowed_memory())
        look_for_intruders();
    if (dispatch_unguarded || is_displaced)
        return false;
    *mask = kernel_mask(SIG_BLOCK, SHELTER_BITS);
    open_faults(*mask);
    return true;
}

void shelter_leave(uint64_t mask)
{
    close_faults(mask);
    kernel_mask(SIG_SETMASK, mask);
}

static void take_sample(const siginfo_t *info, const ucontext_t *context)
{
    if (dispatch_unguarded)
        return;
    /* Ticks make system calls anyway, but on a busy machine they can miss a thread for long. */
    static _Thread_local unsigned unchecked;
    unchecked = info->si_code == SI_TIMER ? 0 : (unchecked + 1) % UNCHECKED_MAX;
    if (!unchecked)
        look_for_intruders();
    if (is_displaced)
        return;
    open_faults(MASK_OF(&context->uc_sigmask));
    clock_handle(info, context);
    close_faults(MASK_OF(&context->uc_sigmask));
}

/* Go preempts with this signal. One that it sends while ours is pending is merged with ours, and
 * Go would wait for it for ever. Its handler expects spurious calls, so it gets every signal. */
static bool is_go_handler(const struct action *action)
{
    const uint64_t flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    return (action->flags & (flags | SA_RESETHAND | SA_NODEFER)) == flags &&
           (action->mask & STANDARD_BITS) == STANDARD_BITS && action_catches(action);
}

static void deliver(const struct action *action, siginfo_t *info, ucontext_t *context)
{
    if (!action_catches(action))
        return;
    uint64_t own_bit = action->flags & SA_NODEFER ? 0 : SAMPLE_BIT;
    kernel_mask(SIG_SETMASK, MASK_OF(&context->uc_sigmask) | action->mask | own_bit);
    call_program(action, info, context);
}

static void keep_pending(const siginfo_t *info, ucontext_t *context)
{
    if (!held_needs_kernel) {
        held_put(info);
        return;
    }
    /* A signalfd reads only what the kernel blocks, and would then read our clocks' signals too. */
    if (this_thread)
        clock_silence(this_thread);
    held_drop_samples();
    MASK_OF(&context->uc_sigmask) |= SAMPLE_BIT;
    held_requeue(info);
}

void dispatch_sample_signal(int number, siginfo_t *info, void *untyped_context)
{
    ucontext_t *context = untyped_context;
    uint64_t mask = MASK_OF(&context->uc_sigmask);
    bool is_sample = clock_sent(info);
    if (is_sample)
        take_sample(info, context);

    struct action action = action_get(number);
    if (is_go_handler(&action)) {
        call_program(&action, info, context);
    } else if (!is_sample && !held_is_nudge(info)) {
        if (belief_holds(belief_get(), mask) && !dispatch_in_borrowed_memory())
            keep_pending(info, context);
        else
            deliver(&action, info, context);
    } else if (held_exists() && !belief_holds(belief_get(), mask) && held_take(info)) {
        held_nudge_self();
        deliver(&action, info, context);
    } else if (mask & SAMPLE_BIT) {
        /* The mask to be restored blocks the signal, so a call's temporary mask let it in. */
        dispatch_woke_needlessly = true;
    }
}

/* The death comes after the handler's return, so the core holds the program's own registers. */
static void die_of(const siginfo_t *info)
{
    bool recurs = info->si_code > 0 && info->si_code != SI_KERNEL &&
                  !(info->si_signo == SIGBUS && info->si_code == BUS_MCEERR_AO);
    kernel_action(info->si_signo, &(struct action){.handler = SIG_DFL}, NULL);
    if (!recurs)
        held_requeue(info);
}

static void handle_fault(struct action action, siginfo_t *info, ucontext_t *context)
{
    int number = info->si_signo;
    if (guard_recover(info, context))
        return;
    bool was_sent = info->si_code <= 0;
    if (was_sent && postponed.is_sampling) {
        arch_copy(&postponed.info[number == SIGBUS], info, sizeof *info);
        postponed.bits |= SIGNAL_BIT(number);
        return;
    }
    /* The kernel drops a signal sent to an init process that has no handler for it. */
    if (action_catches(&action))
        call_program(&action, info, context);
    else if (!was_sent || (action.handler == SIG_DFL && kernel_pid() != 1))
        die_of(info);
}

void dispatch_fault_signal(int number, siginfo_t *info, void *context)
{
    handle_fault(action_get(number), info, context);
}

void dispatch_fault_to_intruder(int number, siginfo_t *info, void *context)
{
    handle_fault(action_intruder(number), info, context);
}
