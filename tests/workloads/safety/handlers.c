/* Dispositions. */
#include "case.h"

#include <netinet/in.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/time.h>

static const int shared[] = {SIGURG, SIGSEGV, SIGBUS};

static void plain(int number)
{
    calls[number]++;
}

static void show_action(int number)
{
    struct sigaction action;
    sigaction(number, NULL, &action);
    SHOW(action.sa_handler == plain ? 2 : (long)action.sa_handler);
    SHOW(action.sa_flags);
    SHOW(action.sa_mask.__val[0]);
    SHOW(action.sa_restorer != NULL);
}

CASE(reads_back_what_each_call_set)
{
    for (int i = 0; i < 3; i++) {
        int number = shared[i];
        show_action(number);
        SHOW(signal(number, plain) == SIG_DFL);
        show_action(number);
        SHOW(siginterrupt(number, 1));
        show_action(number);
        SHOW(ssignal(number, plain) == plain);
        show_action(number);
        SHOW(sysv_signal(number, plain) == plain);
        show_action(number);
        burn(15);
        raise(number);
        show_action(number);
        SHOW(sigignore(number));
        raise(number);
        SHOW(sigset(number, SIG_HOLD) == SIG_IGN);
        SHOW(sigset(number, plain) == SIG_HOLD);
        show_action(number);
        struct sigaction action = {.sa_handler = plain, .sa_mask = everything()};
        sigaction(number, &action, &action);
        show_action(number);
        SHOW(signal(number, SIG_ERR) == SIG_ERR && errno == EINVAL);
        burn(15);
        SHOW(calls[number]);
    }
    SHOW(sigset(SIGKILL, plain) == SIG_ERR && errno == EINVAL);
    SHOW(sigignore(NSIG) && errno == EINVAL);
}

CASE(resets_ignores_and_catches_every_signal)
{
    const sighandler_t handlers[] = {SIG_DFL, SIG_IGN, plain};
    for (int i = 0; i < 3; i++) {
        for (int number = 1; number < NSIG; number++)
            signal(number, handlers[i]);
        burn(30);
    }
    for (int number = 1; number < NSIG; number++)
        SHOW(calls[number]);
}

CASE(uses_the_timers_and_sigurg_itself)
{
    handle(SIGURG, count, SA_ONSTACK | SA_RESTART);
    handle(SIGPROF, count, 0);
    handle(SIGALRM, count, 0);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = 10000}, NULL);
    ualarm(10000, 0);
    for (int i = 0; i < 20; i++) {
        burn(4);
        raise(SIGURG);
    }
    SHOW(last_code);
    kill(getpid(), SIGURG);
    SHOW(last_code);
    SHOW(last_sender == getpid());
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGURG}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
    while (last_code != SI_TIMER || !calls[SIGPROF])
        spin(1);
    SHOW(calls[SIGURG]);
    SHOW(calls[SIGPROF]);
    SHOW(calls[SIGALRM]);
}

CASE(gets_urgent_data_from_a_socket)
{
    int ends[2];
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    bind(listener, (void *)&address, size);
    listen(listener, 1);
    getsockname(listener, (void *)&address, &size);
    ends[0] = socket(AF_INET, SOCK_STREAM, 0);
    SHOW(connect(ends[0], (void *)&address, size));
    ends[1] = accept(listener, NULL, NULL);
    fcntl(ends[1], F_SETOWN, getpid());
    handle(SIGURG, count, 0);
    burn(60);
    SHOW(send(ends[0], "!", 1, MSG_OOB));
    while (!calls[SIGURG])
        spin(1);
    SHOW(calls[SIGURG]);
    SHOW(last_code);
}

static void show_mask(int number, siginfo_t *info, void *context)
{
    sigset_t set;
    sigprocmask(SIG_BLOCK, NULL, &set);
    SHOW(set.__val[0]);
}

CASE(handlers_run_under_their_own_mask)
{
    mask(SIG_BLOCK, only(SIGHUP));
    for (int i = 0; i < 6; i++) {
        struct sigaction action = {.sa_sigaction = show_mask,
                                   .sa_mask = only(SIGUSR1),
                                   .sa_flags = SA_SIGINFO | (i % 2 ? SA_NODEFER : 0)};
        sigaction(shared[i / 2], &action, NULL);
        burn(10);
        raise(shared[i / 2]);
    }
}

static int pipe_ends[2];

static void *interrupt_read(void *reader)
{
    wait_until_asleep(getpid());
    int before = calls[SIGURG];
    pthread_kill(*(pthread_t *)reader, SIGURG);
    while (calls[SIGURG] == before)
        usleep(1000);
    return (void *)write(pipe_ends[1], "x", 1);
}

CASE(sigurg_interrupts_a_read_as_asked)
{
    pthread_t self = pthread_self();
    for (int restarts = 0; restarts < 2 && !pipe(pipe_ends); restarts++) {
        handle(SIGURG, count, restarts ? SA_RESTART : 0);
        burn(30);
        pthread_t other = start(interrupt_read, &self);
        SHOW(read(pipe_ends[0], &(char){0}, 1));
        join(other);
    }
}

static _Thread_local sigjmp_buf landing;

static void jump(int number, siginfo_t *info, void *context)
{
    siglongjmp(landing, 1);
}

static void *send_faults(void *target)
{
    for (int i = 0; i < 3000; i++) {
        pthread_kill(*(pthread_t *)target, i % 2 ? SIGSEGV : SIGUSR1);
        usleep(20);
    }
    return NULL;
}

/* A jump out of a sample would leave the thread's ring claimed, and the last burn unseen. */
CASE(jumps_out_of_its_handlers)
{
    static pthread_t self, sender;
    self = pthread_self();
    handle(SIGUSR1, jump, 0);
    handle(SIGSEGV, jump, 0);
    mask(SIG_BLOCK, everything());
    sender = start(send_faults, &self);
    mask(SIG_UNBLOCK, only(SIGURG));
    for (;;) {
        if (!sigsetjmp(landing, 1)) {
            mask(SIG_UNBLOCK, everything());
            spin(1);
            mask(SIG_BLOCK, everything());
        }
        if (pthread_tryjoin_np(sender, NULL) == 0)
            break;
    }
    burn(60);
}

static _Thread_local char *page;

static void open_page(int number, siginfo_t *info, void *context)
{
    if (info->si_addr != page + 7 || info->si_code != SEGV_ACCERR)
        abort();
    mprotect(page, 4096, PROT_WRITE);
}

long hazard_faults(double ms)
{
    long failures = 0;
    page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    FOR_MS (ms) {
        handle(SIGSEGV, open_page, 0);
        ((volatile char *)page)[7] = 1;
        failures += mprotect(page, 4096, PROT_NONE) != 0;
        spin(0.01);
    }
    return failures;
}

CASE(mends_its_own_faults)
{
    SHOW(hazard_faults(100));
    burn(60);
}

static void burn_on_fault(int number, siginfo_t *info, void *context)
{
    stack_t stack;
    sigaltstack(NULL, &stack);
    SHOW(stack.ss_flags);
    SHOW(labs((char *)&stack - page) < 65536);
    burn(60);
    siglongjmp(landing, 1);
}

CASE(fault_handler_runs_on_the_threads_stack)
{
    page = __builtin_frame_address(0);
    handle(SIGSEGV, burn_on_fault, 0);
    if (!sigsetjmp(landing, 1))
        *(volatile char *)NULL = 0;
    SHOW(is_blocked(SIGSEGV));
}

CASE(keeps_errno)
{
    long changes = 0;
    for (int round = 1; round < 2000; round++) {
        *(volatile int *)&errno = round;
        spin(0.02);
        changes += *(volatile int *)&errno != round;
    }
    SHOW(changes);
    burn(60);
}
