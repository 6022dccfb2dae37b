/* The calls that set and read a thread's mask. Sampling goes on under a full one. */
#include <errno.h>

#include "hooks/signal_parts.h"

HOOK_REAL(sigprocmask);
HOOK_REAL(sigpending);

static _Thread_local bool started;
static _Thread_local bool blocked_for_exec;
static _Thread_local int settled_pid; /* a child of vfork whose whole mask is in the kernel */

bool signal_mask_is_ours(void)
{
    return started && !dispatch_in_borrowed_memory();
}

bool signals_blocked(void)
{
    return belief_get() && belief_holds(belief_get(), kernel_mask(SIG_BLOCK, 0));
}

void signal_mask_start(bool blocked)
{
    uint64_t mask = kernel_mask(SIG_BLOCK, 0);
    belief_start();
    belief_set(blocked || mask & SAMPLE_BIT ? mask | SAMPLE_BIT : 0);
    dispatch_faults_blocked = mask & FAULT_BITS;
    started = true;
    if (mask & SAMPLE_BIT)
        kernel_mask(SIG_UNBLOCK, SAMPLE_BIT);
}

/* The reader closes the thread's perf event a little later, and signals come until then. */
void signal_mask_end(void)
{
    kernel_mask(SIG_BLOCK, SAMPLE_BIT);
    started = false;
    belief_end();
}

/* A child of vfork must leave its parent's belief alone, so it hands its copy to the kernel. */
static void settle_in_child(void)
{
    int pid = kernel_pid();
    if (settled_pid != pid && signals_blocked())
        kernel_mask(SIG_BLOCK, SAMPLE_BIT);
    settled_pid = pid;
}

void signal_mask_before_exec(void)
{
    if (!started)
        return;
    if (dispatch_in_borrowed_memory()) {
        settle_in_child();
    } else if (signals_blocked()) {
        blocked_for_exec = !(kernel_mask(SIG_BLOCK, SAMPLE_BIT) & SAMPLE_BIT);
        held_drop_samples();
        siginfo_t info;
        while (held_take(&info))
            held_requeue(&info);
    }
}

void signal_mask_after_exec(void)
{
    if (blocked_for_exec)
        kernel_mask(SIG_UNBLOCK, SAMPLE_BIT);
    blocked_for_exec = false;
}

/* Makes the change in one system call as a rule. The belief errs towards "blocked" meanwhile, so
 * that a signal is held too long rather than delivered too soon. */
static int change_mask(int how, const sigset_t *set, sigset_t *old)
{
    uint64_t belief = belief_get();
    uint64_t asked = MASK_OF(set);
    sigset_t passed = *set;
    if (how != SIG_UNBLOCK)
        MASK_OF(&passed) &= ~SAMPLE_BIT;
    if (how != SIG_UNBLOCK && asked & SAMPLE_BIT)
        belief_set(SAMPLE_BIT);
    int failed = REAL(sigprocmask)(how, &passed, old);
    if (failed) {
        belief_set(belief);
        return failed;
    }

    bool kernel_blocked = MASK_OF(old) & SAMPLE_BIT;
    if (belief_holds(belief, MASK_OF(old)))
        MASK_OF(old) |= SAMPLE_BIT;
    uint64_t mask = how == SIG_SETMASK ? asked
                    : how == SIG_BLOCK ? MASK_OF(old) | asked
                                       : MASK_OF(old) & ~asked;
    dispatch_faults_blocked = mask & FAULT_BITS;
    if (!(mask & SAMPLE_BIT)) {
        belief_set(0);
        held_nudge_self();
    } else if (!kernel_blocked) {
        belief_set(mask);
    } else {
        /* As in a handler, whose return will undo the kernel's block but could not undo ours. */
        kernel_mask(SIG_BLOCK, SAMPLE_BIT);
        belief_set(belief);
    }
    return 0;
}

static int set_mask(int how, const sigset_t *set, sigset_t *old)
{
    bool concerns_us = belief_get() || dispatch_faults_blocked ||
                       (set && MASK_OF(set) & (SAMPLE_BIT | FAULT_BITS));
    if (!started || !concerns_us)
        return REAL(sigprocmask)(how, set, old);
    if (dispatch_in_borrowed_memory()) {
        settle_in_child();
        return REAL(sigprocmask)(how, set, old);
    }
    static const sigset_t nothing;
    sigset_t before;
    if (change_mask(set ? how : SIG_BLOCK, set ? set : &nothing, &before))
        return -1;
    if (old)
        MASK_OF(old) = MASK_OF(&before);
    return 0;
}

HOOK int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    return set_mask(how, set, old);
}

HOOK int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    int saved_errno = errno;
    int error = set_mask(how, set, old) ? errno : 0;
    errno = saved_errno;
    return error;
}

static int set_one(int how, int number)
{
    sigset_t only;
    sigemptyset(&only);
    return sigaddset(&only, number) ? -1 : set_mask(how, &only, NULL);
}

HOOK int sighold(int number)
{
    return set_one(SIG_BLOCK, number);
}

HOOK int sigrelse(int number)
{
    return set_one(SIG_UNBLOCK, number);
}

static int set_bsd_mask(int how, int mask)
{
    sigset_t set = {0};
    sigset_t old;
    MASK_OF(&set) = (unsigned)mask;
    return set_mask(how, &set, &old) ? -1 : (int)MASK_OF(&old);
}

HOOK int sigblock(int mask)
{
    return set_bsd_mask(SIG_BLOCK, mask);
}

HOOK int sigsetmask(int mask)
{
    return set_bsd_mask(SIG_SETMASK, mask);
}

HOOK int siggetmask(void)
{
    return set_bsd_mask(SIG_BLOCK, 0);
}

HOOK int sigpending(sigset_t *set)
{
    int failed = REAL(sigpending)(set);
    if (failed || !signal_mask_is_ours())
        return failed;
    if (MASK_OF(set) & SAMPLE_BIT) {
        uint64_t pending = 0;
        held_drop_samples();
        arch_syscall(SYS_rt_sigpending, (long)&pending, sizeof pending, 0, 0);
        MASK_OF(set) = pending;
    }
    if (held_exists() && signals_blocked())
        MASK_OF(set) |= SAMPLE_BIT;
    return 0;
}
