#include "case.h"

#include <time.h>

static struct {
    const char *name;
    void (*run)(void);
} cases[128];
static int case_count;

char **case_arguments;
volatile int calls[NSIG], last_code, last_sender, last_thread;

void case_add(const char *name, void (*run)(void))
{
    cases[case_count].name = name;
    cases[case_count++].run = run;
}

void restart(const char *argument)
{
    execl(case_arguments[0], case_arguments[0], case_arguments[1], argument, NULL);
    abort();
}

static double clock_ms(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

double thread_ms(void)
{
    return clock_ms(CLOCK_THREAD_CPUTIME_ID);
}

/* It seldom reads its CPU clock: that lets the scheduler end each of its turns before a tick. */
void spin(double ms)
{
    for (double end_ms = thread_ms() + ms; ms > 0; ms = end_ms - thread_ms())
        for (double pause_ms = clock_ms(CLOCK_MONOTONIC) + ms;
             clock_ms(CLOCK_MONOTONIC) < pause_ms;)
            for (volatile int i = 0; i < 2000; i++)
                continue;
}

__attribute__((noinline)) void burn(double ms)
{
    spin(ms);
    char line[32];
    if (write(2, line, snprintf(line, sizeof line, "burned %d\n", (int)ms)) < 0)
        abort();
}

sigset_t only(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

sigset_t everything(void)
{
    sigset_t set;
    sigfillset(&set);
    return set;
}

void mask(int how, sigset_t set)
{
    pthread_sigmask(how, &set, NULL);
}

bool is_blocked(int number)
{
    sigset_t set;
    sigprocmask(SIG_BLOCK, NULL, &set);
    return sigismember(&set, number);
}

bool is_pending(int number)
{
    sigset_t set;
    sigpending(&set);
    return sigismember(&set, number);
}

void count(int number, siginfo_t *info, void *context)
{
    last_code = info->si_code;
    last_sender = info->si_pid;
    last_thread = gettid();
    calls[number]++;
}

void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    sigaction(number, &action, NULL);
}

pthread_t start(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, argument))
        abort();
    return thread;
}

long join(pthread_t thread)
{
    void *result;
    pthread_join(thread, &result);
    return (long)result;
}

int status_of(pid_t child)
{
    int status;
    return waitpid(child, &status, 0) == child ? status : -errno;
}

static const char *find_in(const char *path, const char *name)
{
    static _Thread_local char text[8192];
    int fd = open(path, O_RDONLY);
    text[read(fd, text, sizeof text - 1)] = '\0';
    close(fd);
    return strstr(text, name);
}

void wait_until_asleep(int tid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/status", tid);
    while (!find_in(path, "State:\tS"))
        usleep(1000);
}

long status_field(const char *name)
{
    return atol(find_in("/proc/self/status", name) + strlen(name));
}

int main(int count, char **arguments)
{
    case_arguments = arguments;
    for (int i = 0; i < case_count; i++) {
        if (strcmp(cases[i].name, arguments[1]) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
