/* The calls that wait for signals, or under a mask of their own. */
#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>

#include "hooks/signal_parts.h"

int __ppoll_chk(struct pollfd *, nfds_t, const struct timespec *, const sigset_t *, size_t);

HOOK_REAL(sigtimedwait);
HOOK_REAL(signalfd);
HOOK_REAL(sigsuspend);
HOOK_REAL(ppoll);
HOOK_REAL(__ppoll_chk);
HOOK_REAL(pselect);
HOOK_REAL(epoll_pwait);

/* For the length of a wait the kernel does the blocking, since only it can unblock and sleep in
 * one step. The thread meanwhile counts as one that accepts the signal. */
struct handover {
    bool is_made;
    uint64_t belief, mask;
};

static struct handover handover_make(void)
{
    struct handover handover = {true, belief_get(), kernel_mask(SIG_BLOCK, SAMPLE_BIT)};
    belief_set(0);
    return handover;
}

static void handover_undo(const struct handover *handover)
{
    if (!handover->is_made)
        return;
    belief_set(handover->belief);
    if (!(handover->mask & SAMPLE_BIT))
        kernel_mask(SIG_UNBLOCK, SAMPLE_BIT);
}

static int wait_for_programs_signal(const sigset_t *set, siginfo_t *info,
                                    const struct timespec *timeout)
{
    /* A sleeping thread's clocks stand still: ours come at once if at all, so the timeout holds. */
    while (!held_take(info)) {
        int number = REAL(sigtimedwait)(set, info, timeout);
        if (number != SAMPLE_SIGNAL || !(clock_sent(info) || held_is_nudge(info)))
            return number;
    }
    if (info->si_code == SI_TKILL)
        info->si_code = SI_USER; /* as libc reports it */
    return SAMPLE_SIGNAL;
}

HOOK int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
    if (!(MASK_OF(set) & SAMPLE_BIT) || !signal_mask_is_ours())
        return REAL(sigtimedwait)(set, info, timeout);
    siginfo_t received;
    struct handover handover = handover_make();
    int number = wait_for_programs_signal(set, &received, timeout);
    handover_undo(&handover);
    if (number > 0 && info)
        *info = received;
    return number;
}

HOOK int sigwaitinfo(const sigset_t *set, siginfo_t *info)
{
    return sigtimedwait(set, info, NULL);
}

HOOK int sigwait(const sigset_t *set, int *number)
{
    int result;
    do
        result = sigtimedwait(set, NULL, NULL);
    while (result < 0 && errno == EINTR);
    if (result < 0)
        return errno;
    *number = result;
    return 0;
}

/* Our signals never stay pending, so the descriptor does not see them. */
HOOK int signalfd(int descriptor, const sigset_t *set, int flags)
{
    int result = REAL(signalfd)(descriptor, set, flags);
    if (result >= 0 && MASK_OF(set) & SAMPLE_BIT && signal_mask_is_ours()) {
        held_needs_kernel = true;
        siginfo_t info;
        while (held_take(&info))
            held_requeue(&info);
    }
    return result;
}

static struct handover handover_for(const sigset_t *temporary)
{
    dispatch_woke_needlessly = false;
    if (!temporary || MASK_OF(temporary) & SAMPLE_BIT || !belief_get())
        return (struct handover){0};
    struct action action = action_get(SAMPLE_SIGNAL);
    if (!action_catches(&action) || !signal_mask_is_ours())
        return (struct handover){0};
    struct handover handover = handover_make();
    held_nudge_self();
    return handover;
}

static bool must_wait_again(int result, int saved_errno)
{
    if (result >= 0 || errno != EINTR || !dispatch_woke_needlessly)
        return false;
    dispatch_woke_needlessly = false;
    errno = saved_errno;
    return true;
}

/* The value of the function `name`, which waits under the mask `temporary`. */
#define WAIT_UNDER(temporary, kind, name, ...)                                                     \
    ({                                                                                             \
        int saved_errno = errno;                                                                   \
        struct handover handover = handover_for(temporary);                                        \
        struct wait_call wait = {                                                                  \
            {__builtin_frame_address(0), (uintptr_t)REAL(name)}, kind, .lock = 0};                 \
        if (shim.wants_wall)                                                                       \
            wait_begin(&wait);                                                                     \
        int result;                                                                                \
        do                                                                                         \
            result = REAL(name)(__VA_ARGS__);                                                      \
        while (must_wait_again(result, saved_errno));                                              \
        if (shim.wants_wall)                                                                       \
            wait_end(&wait, false);                                                                \
        handover_undo(&handover);                                                                  \
        result;                                                                                    \
    })

HOOK int sigsuspend(const sigset_t *mask)
{
    return WAIT_UNDER(mask, WAIT_SLEEP, sigsuspend, mask);
}

/* libc's header gives this the name __xpg_sigpause. */
HOOK int sigpause(int number)
{
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    return sigdelset(&mask, number) ? -1 : sigsuspend(&mask);
}

HOOK int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
               const sigset_t *mask)
{
    return WAIT_UNDER(mask, count ? WAIT_IO : WAIT_SLEEP, ppoll, fds, count, timeout, mask);
}

HOOK int __ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
                     const sigset_t *mask, size_t size)
{
    return WAIT_UNDER(mask, count ? WAIT_IO : WAIT_SLEEP, __ppoll_chk, fds, count, timeout, mask,
                      size);
}

HOOK int pselect(int count, fd_set *reads, fd_set *writes, fd_set *errors,
                 const struct timespec *timeout, const sigset_t *mask)
{
    return WAIT_UNDER(mask, count ? WAIT_IO : WAIT_SLEEP, pselect, count, reads, writes, errors,
                      timeout, mask);
}

HOOK int epoll_pwait(int epoll, struct epoll_event *events, int count, int timeout_ms,
                     const sigset_t *mask)
{
    return WAIT_UNDER(mask, WAIT_IO, epoll_pwait, epoll, events, count, timeout_ms, mask);
}

#if __GLIBC_PREREQ(2, 35)
HOOK_REAL(epoll_pwait2);

HOOK int epoll_pwait2(int epoll, struct epoll_event *events, int count,
                      const struct timespec *timeout, const sigset_t *mask)
{
    return WAIT_UNDER(mask, WAIT_IO, epoll_pwait2, epoll, events, count, timeout, mask);
}
#endif
