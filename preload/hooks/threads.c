/* Starts sampling in each new thread. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "hooks/hook.h"
#include "hooks/signals.h"
#include "notice.h"
#include "process.h"
#include "roster.h"

/* Covers libc's frames above a thread's start routine, and stays within the thread's mapping,
 * where its control block comes next. */
#define START_FRAMES_BYTES 1024

/* C11's, declared here because glibc has <threads.h> only from 2.28. */
int thrd_create(pthread_t *thread, int (*routine)(void *), void *argument);

HOOK_REAL(pthread_create);
HOOK_REAL(thrd_create);

struct start {
    void *(*routine)(void *);
    int (*c11_routine)(void *);
    void *argument;
    bool blocked;
};

static struct start enter(struct start *given)
{
    struct start start = *given;
    free(given);
    if (!roster_enter((uintptr_t)__builtin_frame_address(0) + START_FRAMES_BYTES, true,
                      start.blocked))
        notice_once("cannot sample a new thread: %m; its time is counted as missing");
    errno = 0;
    return start;
}

static void *run(void *given)
{
    struct start start = enter(given);
    return start.routine(start.argument);
}

static int run_c11(void *given)
{
    struct start start = enter(given);
    return start.c11_routine(start.argument);
}

/* NULL if the thread is not to be sampled. */
static struct start *prepare(struct start start)
{
    process_start();
    struct start *copy = process_is_profiled() ? malloc(sizeof *copy) : NULL;
    start.blocked = signals_blocked();
    if (copy)
        *copy = start;
    return copy;
}

HOOK int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                        void *(*routine)(void *), void *argument)
{
    struct start *start = prepare((struct start){.routine = routine, .argument = argument});
    int failure =
        REAL(pthread_create)(thread, attributes, start ? run : routine, start ? start : argument);
    if (failure)
        free(start);
    return failure;
}

HOOK int thrd_create(pthread_t *thread, int (*routine)(void *), void *argument)
{
    struct start *start = prepare((struct start){.c11_routine = routine, .argument = argument});
    int failure = REAL(thrd_create)(thread, start ? run_c11 : routine, start ? start : argument);
    if (failure)
        free(start);
    return failure;
}
