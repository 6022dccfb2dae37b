/* sigaction and the older calls that set a disposition. libc's own versions of those reach the
 * kernel without passing through the sigaction hook. */
#include <pthread.h>

#include "hooks/signal_parts.h"

HOOK_REAL(sigaction);
HOOK_REAL(signal);
HOOK_REAL(sysv_signal);
HOOK_REAL(siginterrupt);

static const int owned[] = {SIGSEGV, SIGBUS, SAMPLE_SIGNAL};
#define OWNED_COUNT (sizeof owned / sizeof *owned)

static _Atomic uint64_t interrupting; /* signals for which siginterrupt turned restarts off */
static _Thread_local uint64_t ignored_for_exec;

/* The child needs this even if it cannot be profiled. */
static void in_forked_child(void)
{
    if (!signal_mask_is_ours())
        return;
    belief_start();
    belief_set(belief_get());
    /* Another thread of the parent may have been in the middle of a spawn. */
    for (size_t i = 0; i < OWNED_COUNT; i++)
        if (action_get(owned[i]).handler == SIG_IGN)
            action_install(owned[i]);
    dispatch_unguarded = 0;
}

bool signals_start(void)
{
    if (action_is_adopted(SAMPLE_SIGNAL))
        return true;
    struct action inherited[OWNED_COUNT] = {0};
    for (size_t i = 0; i < OWNED_COUNT; i++)
        kernel_action(owned[i], NULL, &inherited[i]);
    /* Setting a disposition to itself makes libc show its restorer, which debuggers and unwinders
     * know as the mark of a signal frame. */
    struct sigaction same;
    struct action through_libc = {0};
    if (REAL(sigaction)(SIGSEGV, NULL, &same) || REAL(sigaction)(SIGSEGV, &same, NULL))
        return false;
    kernel_action(SIGSEGV, NULL, &through_libc);
    for (size_t i = 0; i < OWNED_COUNT; i++)
        action_adopt(owned[i], &inherited[i], through_libc.restorer);
    return pthread_atfork(NULL, NULL, in_forked_child) == 0;
}

static void set_action(int number, const struct sigaction *wanted)
{
    if (dispatch_in_borrowed_memory()) {
        REAL(sigaction)(number, wanted, NULL);
        return;
    }
    struct action action = {.handler = wanted->sa_handler,
                            .flags = (unsigned)wanted->sa_flags,
                            .mask = MASK_OF(&wanted->sa_mask)};
    siginfo_t discarded;
    while (number == SAMPLE_SIGNAL && !action_catches(&action) && held_take(&discarded))
        continue;
    action_set(number, &action);
}

HOOK int sigaction(int number, const struct sigaction *wanted, struct sigaction *old)
{
    if (!action_is_adopted(number))
        return REAL(sigaction)(number, wanted, old);
    struct action before = action_believed(number);
    if (wanted)
        set_action(number, wanted);
    if (old) {
        *old = (struct sigaction){.sa_handler = before.handler,
                                  .sa_flags = (int)before.flags,
                                  .sa_restorer = before.restorer};
        MASK_OF(&old->sa_mask) = before.mask;
    }
    return 0;
}

static sighandler_t set_handler(int number, sighandler_t handler, unsigned flags, uint64_t mask)
{
    struct sigaction wanted = {.sa_handler = handler, .sa_flags = (int)flags};
    struct sigaction old;
    MASK_OF(&wanted.sa_mask) = mask;
    return sigaction(number, &wanted, &old) ? SIG_ERR : old.sa_handler;
}

HOOK sighandler_t signal(int number, sighandler_t handler)
{
    if (!action_is_adopted(number) || handler == SIG_ERR)
        return REAL(signal)(number, handler);
    uint64_t bit = SIGNAL_BIT(number);
    return set_handler(number, handler, interrupting & bit ? 0 : SA_RESTART, bit);
}

HOOK sighandler_t sysv_signal(int number, sighandler_t handler)
{
    if (!action_is_adopted(number) || handler == SIG_ERR)
        return REAL(sysv_signal)(number, handler);
    return set_handler(number, handler, SA_RESETHAND | SA_NODEFER, 0);
}

#define ALIAS(name, target) HOOK __typeof__(target) name __THROW __attribute__((alias(#target)))
ALIAS(bsd_signal, signal);
ALIAS(ssignal, signal);
ALIAS(__sysv_signal, sysv_signal); /* what `signal` means in strict ISO C */
ALIAS(__sigaction, sigaction);

HOOK int sigignore(int number)
{
    return set_handler(number, SIG_IGN, 0, 0) == SIG_ERR ? -1 : 0;
}

HOOK sighandler_t sigset(int number, sighandler_t handler)
{
    sigset_t only;
    sigset_t old_mask;
    struct sigaction old;
    sigemptyset(&only);
    if (sigaddset(&only, number) || sigaction(number, NULL, &old))
        return SIG_ERR;
    if (handler != SIG_HOLD && set_handler(number, handler, 0, 0) == SIG_ERR)
        return SIG_ERR;
    sigprocmask(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &only, &old_mask);
    return sigismember(&old_mask, number) ? SIG_HOLD : old.sa_handler;
}

HOOK int siginterrupt(int number, int interrupts)
{
    if (!action_is_adopted(number))
        return REAL(siginterrupt)(number, interrupts);
    struct sigaction action;
    sigaction(number, NULL, &action);
    if (interrupts) {
        interrupting |= SIGNAL_BIT(number);
        action.sa_flags &= ~SA_RESTART;
    } else {
        interrupting &= ~SIGNAL_BIT(number);
        action.sa_flags |= SA_RESTART;
    }
    return sigaction(number, &action, NULL);
}

/* exec resets a caught signal, but leaves an ignored one ignored. */
void signal_action_before_exec(void)
{
    for (size_t i = 0; i < OWNED_COUNT; i++) {
        int number = owned[i];
        if (!action_is_adopted(number) || action_get(number).handler != SIG_IGN)
            continue;
        struct action action = action_believed(number);
        if (!dispatch_in_borrowed_memory()) {
            ignored_for_exec |= SIGNAL_BIT(number);
            dispatch_unguarded += number != SAMPLE_SIGNAL;
        }
        kernel_action(number, &action, NULL);
    }
}

void signal_action_after_exec(void)
{
    for (size_t i = 0; i < OWNED_COUNT; i++) {
        int number = owned[i];
        if (ignored_for_exec & SIGNAL_BIT(number)) {
            ignored_for_exec &= ~SIGNAL_BIT(number);
            action_install(number);
            dispatch_unguarded -= number != SAMPLE_SIGNAL;
        }
    }
}
