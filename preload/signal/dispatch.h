/* The handlers of the three signals that the shim owns, and what the program believes of them. */
#ifndef PYSHIM_SIGNAL_DISPATCH_H
#define PYSHIM_SIGNAL_DISPATCH_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "signal/arch.h"
#include "signal/guard.h"
#include "signal/state.h"

/* A mask is the kernel's: one bit for each of 64 signals, the first word of a sigset_t. */
#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
#define SAMPLE_BIT SIGNAL_BIT(SAMPLE_SIGNAL)
#define FAULT_BITS (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS))
#define UNBLOCKABLE_BITS (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP))
/* Nothing of the program's may run in the middle of a sample, libc's cancellation included.
 * The kernel kills a thread that blocks the SIGSYS of a seccomp trap. */
#define SHELTER_BITS (~(FAULT_BITS | SIGNAL_BIT(SIGSYS)))
#define MASK_OF(set) ((set)->__val[0])

/* The kernel's struct sigaction. */
struct action {
    union {
        void (*handler)(int);
        void (*handler_with_info)(int, siginfo_t *, void *);
    };
    uint64_t flags;
    void (*restorer)(void);
    uint64_t mask;
};

static inline bool action_catches(const struct action *action)
{
    return action->handler != SIG_DFL && action->handler != SIG_IGN;
}

static inline void kernel_action(int number, const struct action *action, struct action *old)
{
    arch_syscall(SYS_rt_sigaction, number, (long)action, (long)old, sizeof action->mask);
}

/* Returns the previous mask. */
static inline uint64_t kernel_mask(int how, uint64_t mask)
{
    uint64_t old = 0;
    arch_syscall(SYS_rt_sigprocmask, how, (long)&mask, (long)&old, sizeof mask);
    return old;
}

static inline int kernel_pid(void)
{
    return (int)arch_syscall(SYS_getpid, 0, 0, 0, 0);
}

static inline int kernel_tid(void)
{
    return (int)arch_syscall(SYS_gettid, 0, 0, 0, 0);
}

/* A child of vfork shares our variables with its parent, but has its own handlers and mask. */
static inline bool dispatch_in_borrowed_memory(void)
{
    return kernel_pid() != shim.pid;
}

/* dispatch.c */

#pragma GCC visibility push(hidden)
void dispatch_sample_signal(int number, siginfo_t *info, void *context);
void dispatch_fault_signal(int number, siginfo_t *info, void *context);
void dispatch_fault_to_intruder(int number, siginfo_t *info, void *context);
#pragma GCC visibility pop

/* Above 0 while a fault signal is not ours, so that a guarded read would kill the process. */
extern _Atomic int dispatch_unguarded;

/* Gives a hook what a sample has in the handler: guards that work whatever the program blocks, and
 * no handler of the program's that could jump out. False if that cannot be had just now. */
bool shelter_enter(uint64_t *mask);
void shelter_leave(uint64_t mask);

/* Whether the calling thread blocks a fault signal, as far as the mask hooks have seen. */
extern _Thread_local bool dispatch_faults_blocked;

/* guard_run for a hook. As a rule it makes no system call. */
static inline bool shelter_guard(void (*work)(void *), void *argument)
{
    if (!dispatch_faults_blocked && !dispatch_unguarded)
        return guard_run(work, argument);
    uint64_t mask;
    if (!shelter_enter(&mask))
        return false;
    bool finished = guard_run(work, argument);
    shelter_leave(mask);
    return finished;
}

/* Set when a signal of ours, and nothing else, has ended a call such as ppoll. */
extern _Thread_local volatile bool dispatch_woke_needlessly;

/* dispatch_action.c: the program's dispositions. */

/* Takes over a signal, for which the program had `inherited`. `restorer` is libc's. */
void action_adopt(int number, const struct action *inherited, void (*restorer)(void));
bool action_is_adopted(int number);
struct action action_get(int number);
void action_set(int number, const struct action *action);

/* Gives the kernel our handler, with the flags that the program's disposition calls for. */
void action_install(int number);

/* An intruder is a fault handler that was set behind our hooks, as by a raw system call. This puts
 * the guard back in front of one, and returns false if it cannot. */
bool action_defend(int number);
struct action action_intruder(int number);

/* What the program would find in the kernel if we were not there. */
struct action action_believed(int number);

/* dispatch_mask.c: the kernel never blocks the sampling signal on a sampled thread's behalf.
 * The thread only believes so, and the program's own instances are held here meanwhile. */

void belief_start(void);
void belief_end(void);

/* A belief is the whole mask that the program asked for if that has SAMPLE_BIT, and otherwise 0. */
uint64_t belief_get(void);
void belief_set(uint64_t belief);

/* Whether the signal counts as blocked, when the kernel's mask for the thread is `mask`. */
bool belief_holds(uint64_t belief, uint64_t mask);

/* Set once the program has a signalfd for the sampling signal, which only the kernel can feed. */
extern _Atomic bool held_needs_kernel;

void held_put(const siginfo_t *info);
bool held_take(siginfo_t *info);
bool held_exists(void);

/* A nudge is a sampling signal that only tells a thread to call held_take. */
bool held_is_nudge(const siginfo_t *info);
void held_nudge_self(void);

/* Makes a signal that was delivered pending again, for the thread or the process as it was sent. */
void held_requeue(const siginfo_t *info);

/* With the sampling signal blocked in the kernel: drops pending ones that are ours. */
void held_drop_samples(void);

#endif
