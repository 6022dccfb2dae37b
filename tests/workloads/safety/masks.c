/* Masks, and the calls that wait. */
#include "case.h"

#include <poll.h>
#include <semaphore.h>
#include <setjmp.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

static const struct timespec no_time;

static void *burn_blocked(void *unused)
{
    burn(40);
    return (void *)is_blocked(SIGURG);
}

CASE(blocks_everything)
{
    sigset_t all = everything();
    mask(SIG_SETMASK, all);
    int fd = signalfd(-1, &all, SFD_NONBLOCK);
    SHOW(join(start(burn_blocked, NULL)));
    for (int i = 0; i < 20; i++) {
        burn(3);
        SHOW(is_pending(SIGURG));
        SHOW(sigtimedwait(&all, NULL, &no_time));
        SHOW(read(fd, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo)));
    }
    sigset_t old;
    sigprocmask(SIG_UNBLOCK, &all, &old);
    SHOW(old.__val[0]);
    SHOW(join(start(burn_blocked, NULL)));
    SHOW(pthread_sigmask(-1, &all, NULL));
    SHOW(is_blocked(SIGURG));
}

CASE(blocks_by_the_older_calls)
{
    SHOW(sighold(SIGURG));
    burn(30);
    SHOW(sigblock(0));
    SHOW(sigrelse(SIGURG));
    SHOW(sigblock(~0));
    burn(30);
    SHOW(sigsetmask(0));
    SHOW(is_blocked(SIGURG));
}

CASE(sigurg_waits_while_blocked)
{
    sigset_t all = everything();
    siginfo_t info;
    handle(SIGURG, count, 0);
    mask(SIG_BLOCK, all);
    raise(SIGURG);
    raise(SIGURG);
    kill(getpid(), SIGURG);
    burn(30);
    SHOW(calls[SIGURG]);
    SHOW(is_pending(SIGURG));
    mask(SIG_UNBLOCK, all);
    SHOW(calls[SIGURG]);

    mask(SIG_BLOCK, all);
    sigqueue(getpid(), SIGURG, (union sigval){42});
    burn(30);
    SHOW(sigwaitinfo(&all, &info));
    SHOW(info.si_value.sival_int);
    raise(SIGURG);
    SHOW(sigtimedwait(&all, &info, &no_time));
    SHOW(info.si_code);
    raise(SIGURG);
    signal(SIGURG, SIG_IGN);
    SHOW(is_pending(SIGURG));
}

CASE(temporary_masks_let_sigurg_in)
{
    sigset_t none;
    sigemptyset(&none);
    handle(SIGURG, count, 0);
    mask(SIG_BLOCK, only(SIGURG));
    int epoll = epoll_create1(0);
    for (int call = 0; call < 5; call++) {
        raise(SIGURG);
        burn(15);
        SHOW(call == 0   ? sigsuspend(&none)
             : call == 1 ? sigpause(SIGURG)
             : call == 2 ? ppoll(NULL, 0, NULL, &none)
             : call == 3 ? pselect(0, NULL, NULL, NULL, NULL, &none)
                         : epoll_pwait(epoll, &(struct epoll_event){0}, 1, -1, &none));
        SHOW(errno);
        SHOW(calls[SIGURG]);
        SHOW(is_blocked(SIGURG));
    }
    long interruptions = 0;
    FOR_MS (200)
        interruptions += ppoll(NULL, 0, &no_time, &none) != 0;
    SHOW(interruptions);
}

static volatile int other_tid;

static void *wait_for_any(void *unused)
{
    sigset_t all = everything();
    int number;
    other_tid = gettid();
    sigwait(&all, &number);
    return (void *)(long)number;
}

static void *accept_sigurg(void *unused)
{
    mask(SIG_UNBLOCK, only(SIGURG));
    other_tid = gettid();
    pause();
    return (void *)(long)(last_thread == gettid());
}

CASE(sigurg_finds_the_thread_that_wants_it)
{
    handle(SIGURG, count, 0);
    mask(SIG_BLOCK, everything());
    for (int i = 0; i < 2; i++) {
        other_tid = 0;
        pthread_t other = start(i ? accept_sigurg : wait_for_any, NULL);
        burn(30);
        while (!other_tid)
            usleep(1000);
        wait_until_asleep(other_tid);
        kill(getpid(), SIGURG);
        SHOW(join(other));
        SHOW(calls[SIGURG]);
    }
}

CASE(reads_sigurg_from_a_signalfd)
{
    sigset_t all = everything();
    struct signalfd_siginfo info;
    mask(SIG_BLOCK, all);
    int fd = signalfd(-1, &all, SFD_NONBLOCK);
    burn(60);
    for (int i = 0; i < 3; i++) {
        spin(20);
        SHOW(read(fd, &info, sizeof info));
        kill(getpid(), SIGURG);
        SHOW(poll(&(struct pollfd){fd, POLLIN}, 1, -1));
        SHOW(read(fd, &info, sizeof info));
        SHOW(info.ssi_signo);
        SHOW(info.ssi_code);
        SHOW(info.ssi_pid == getpid());
    }
}

static void block_and_restore(int number)
{
    sigset_t all = everything();
    sigset_t old;
    sigprocmask(SIG_BLOCK, &all, &old);
    sigprocmask(SIG_SETMASK, &old, NULL);
    sigprocmask(SIG_BLOCK, &all, NULL);
}

CASE(masks_are_restored_by_returns_and_jumps)
{
    static sigjmp_buf landing;
    struct sigaction action = {.sa_handler = block_and_restore, .sa_mask = everything()};
    sigaction(SIGUSR1, &action, NULL);
    signal(SIGUSR2, block_and_restore);
    handle(SIGURG, count, 0);
    for (int i = 0; i < 3; i++) {
        if (i < 2) {
            raise(i ? SIGUSR1 : SIGUSR2);
        } else if (!sigsetjmp(landing, 1)) {
            mask(SIG_BLOCK, everything());
            siglongjmp(landing, 1);
        }
        burn(20);
        raise(SIGURG);
        SHOW(calls[SIGURG]);
        SHOW(is_blocked(SIGURG));
    }
}

CASE(sent_faults_wait_while_blocked)
{
    handle(SIGSEGV, count, 0);
    handle(SIGBUS, count, 0);
    mask(SIG_BLOCK, everything());
    raise(SIGSEGV);
    kill(getpid(), SIGBUS);
    burn(60);
    SHOW(calls[SIGSEGV] + calls[SIGBUS]);
    mask(SIG_UNBLOCK, everything());
    SHOW(calls[SIGSEGV]);
    SHOW(calls[SIGBUS]);
}

long hazard_masks(double ms)
{
    long failures = 0;
    sigset_t set = everything();
    sigdelset(&set, SIGCHLD);
    FOR_MS (ms) {
        mask(SIG_BLOCK, set);
        spin(0.02);
        failures += !is_blocked(SIGURG) + is_pending(SIGURG);
        failures += sigtimedwait(&set, NULL, &no_time) != -1;
        mask(SIG_UNBLOCK, set);
        failures += is_blocked(SIGURG);
        signal(SIGURG, SIG_DFL);
    }
    return failures;
}

CASE(changes_its_mask_without_pause)
{
    SHOW(hazard_masks(200));
}

long hazard_sleeps(double ms)
{
    static char buffer[1 << 20];
    const struct timespec brief = {.tv_nsec = 1000};
    sigset_t none;
    sigemptyset(&none);
    int epoll = epoll_create1(0);
    int zero = open("/dev/zero", O_RDONLY);
    sem_t never;
    sem_init(&never, 0, 0);
    long failures = 0;
    FOR_MS (ms) {
        spin(0.05);
        failures += poll(NULL, 0, 0) != 0;
        failures += ppoll(NULL, 0, &brief, &none) != 0;
        failures += epoll_wait(epoll, &(struct epoll_event){0}, 1, 0) != 0;
        failures += nanosleep(&brief, NULL) != 0;
        failures += select(0, NULL, NULL, NULL, &(struct timeval){0, 1}) != 0;
        failures += sem_timedwait(&never, &brief) == 0 || errno != ETIMEDOUT;
        failures += read(zero, buffer, sizeof buffer) != sizeof buffer;
    }
    return failures + close(epoll) + close(zero);
}

CASE(no_call_is_interrupted)
{
    SHOW(hazard_sleeps(400));
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 1}, sizeof(struct timeval));
    for (int i = 0; i < 20; i++) {
        burn(3);
        SHOW(read(ends[0], &(char){0}, 1) < 0 ? errno : 0);
    }
}
