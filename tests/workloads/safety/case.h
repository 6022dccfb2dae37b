/* A case prints what it observes, and must print the same with and without the profiler. */
#ifndef CASE_H
#define CASE_H

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define CASE(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        case_add(#name, name);                                                                     \
    }                                                                                              \
    static void name(void)

#define SHOW(expression) dprintf(1, "%s = %ld\n", #expression, (long)(expression))

void case_add(const char *name, void (*run)(void));

/* The program's path, the case's name and, if it was started again, what `restart` gave it. */
extern char **case_arguments;
void restart(const char *argument);

double thread_ms(void);
void spin(double ms);

/* Spins, and says on stderr for how long: the profile must show that time in this function. */
void burn(double ms);

sigset_t only(int number);
sigset_t everything(void);
void mask(int how, sigset_t set);
bool is_blocked(int number);
bool is_pending(int number);

/* `count` is a handler that records its calls. */
extern volatile int calls[NSIG], last_code, last_sender, last_thread;
void count(int number, siginfo_t *info, void *context);
void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags);

pthread_t start(void *(*run)(void *), void *argument);
long join(pthread_t thread);
int status_of(pid_t child);
void wait_until_asleep(int tid);

/* A field of /proc/self/status, such as "VmRSS:". */
long status_field(const char *name);

/* Each repeats a hazard for `ms` of its thread's CPU time, and returns how many rounds failed. */
long hazard_sleeps(double ms);
long hazard_masks(double ms);
long hazard_faults(double ms);
long hazard_threads(double ms);
long hazard_forks(double ms);
long hazard_exceptions(double ms);
long hazard_loader(double ms);
long hazard_malloc(double ms);

#define FOR_MS(ms) for (double end_ms = thread_ms() + (ms); thread_ms() < end_ms;)

#ifdef __cplusplus
}
#endif

#endif
