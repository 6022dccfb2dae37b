/* Whether the program believes that it blocks the sampling signal, and its signals that wait. */
#include "signal/dispatch.h"

#define LIBC_BITS (SIGNAL_BIT(32) | SIGNAL_BIT(33))
#define TAKERS 16

enum {
    HELD_EMPTY,
    HELD_IN_USE,
    HELD_FULL
};

/* Like the kernel, we keep one pending instance for each thread and one for the process. */
struct held {
    _Atomic int state;
    siginfo_t info;
};

static struct held process_held;
static _Thread_local struct held thread_held;
_Atomic bool held_needs_kernel;

/* Some of the threads that would accept a signal sent to the process. The others look for one
 * at each sample. */
static _Atomic int takers[TAKERS];
static int takers_pid;

static _Thread_local struct {
    volatile uint64_t belief;
    _Atomic int *taker;
    int tid;
} self;

static void takers_join(void)
{
    for (int i = 0; i < TAKERS && !self.taker; i++) {
        int vacant = 0;
        if (!takers[i] && atomic_compare_exchange_strong(&takers[i], &vacant, self.tid))
            self.taker = &takers[i];
    }
}

static void takers_leave(void)
{
    _Atomic int *taker = self.taker;
    self.taker = NULL;
    if (taker)
        *taker = 0;
}

void belief_start(void)
{
    if (takers_pid != shim.pid) {
        takers_pid = shim.pid;
        process_held.state = thread_held.state = HELD_EMPTY;
        self.taker = NULL;
        for (int i = 0; i < TAKERS; i++)
            takers[i] = 0;
    }
    self.tid = kernel_tid();
}

void belief_end(void)
{
    takers_leave();
}

/* siglongjmp, setcontext and a handler's return change the mask behind our back. A belief lapses
 * once a signal that was blocked along with ours no longer is. */
bool belief_holds(uint64_t belief, uint64_t mask)
{
    return belief && !(belief & ~(mask | SAMPLE_BIT | UNBLOCKABLE_BITS | LIBC_BITS));
}

uint64_t belief_get(void)
{
    return self.belief;
}

void belief_set(uint64_t belief)
{
    self.belief = belief;
    if (belief)
        takers_leave();
    else
        takers_join();
}

static bool nudge(int tid)
{
    siginfo_t info = {.si_signo = SAMPLE_SIGNAL, .si_code = SI_QUEUE};
    info.si_value.sival_ptr = &process_held;
    return arch_syscall(SYS_rt_tgsigqueueinfo, shim.pid, tid, SAMPLE_SIGNAL, (long)&info) == 0;
}

bool held_is_nudge(const siginfo_t *info)
{
    return info->si_code == SI_QUEUE && info->si_value.sival_ptr == &process_held;
}

void held_nudge_self(void)
{
    if (held_exists())
        nudge(self.tid);
}

static bool is_for_thread(const siginfo_t *info)
{
    return info->si_code == SI_TKILL;
}

void held_put(const siginfo_t *info)
{
    struct held *held = is_for_thread(info) ? &thread_held : &process_held;
    int empty = HELD_EMPTY;
    if (!atomic_compare_exchange_strong(&held->state, &empty, HELD_IN_USE))
        return;
    arch_copy(&held->info, info, sizeof *info);
    held->state = HELD_FULL;
    for (int i = 0; i < TAKERS && held == &process_held; i++) {
        int tid = takers[i];
        if (tid && nudge(tid))
            return;
    }
}

static bool take_from(struct held *held, siginfo_t *info)
{
    int full = HELD_FULL;
    if (!atomic_compare_exchange_strong(&held->state, &full, HELD_IN_USE))
        return false;
    arch_copy(info, &held->info, sizeof *info);
    held->state = HELD_EMPTY;
    return true;
}

bool held_take(siginfo_t *info)
{
    return take_from(&thread_held, info) || take_from(&process_held, info);
}

bool held_exists(void)
{
    return thread_held.state == HELD_FULL || process_held.state == HELD_FULL;
}

void held_requeue(const siginfo_t *info)
{
    /* The kernel keeps the sender's details only if the caller names itself. Given a thread's
     * id, rt_sigqueueinfo still sends to the whole process. */
    int tid = kernel_tid();
    if (is_for_thread(info) || (info->si_signo != SAMPLE_SIGNAL && info->si_code > 0))
        arch_syscall(SYS_rt_tgsigqueueinfo, kernel_pid(), tid, info->si_signo, (long)info);
    else
        arch_syscall(SYS_rt_sigqueueinfo, tid, info->si_signo, (long)info, 0);
}

void held_drop_samples(void)
{
    uint64_t wanted = SAMPLE_BIT;
    struct timespec now = {0};
    siginfo_t info = {0};
    while (arch_syscall(SYS_rt_sigtimedwait, (long)&wanted, (long)&info, (long)&now,
                        sizeof wanted) == SAMPLE_SIGNAL) {
        if (!clock_sent(&info) && !held_is_nudge(&info)) {
            held_requeue(&info);
            return;
        }
    }
}
