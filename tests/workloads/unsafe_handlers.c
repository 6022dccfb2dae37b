/* Handlers for the proof in test_safety.py to judge, one for each macro. Only SWITCH is safe. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "signal/guard.h"

#define APART __attribute__((noipa))
#define USE_STACK(size)                                                                            \
    char buffer[size];                                                                             \
    __asm__ volatile("" : : "r"(buffer) : "memory")

void *volatile pointer;
void (*volatile callback)(void);
volatile int a, b, c;
void handler(void *argument);

#if defined DYNAMIC_TLS
__attribute__((tls_model("global-dynamic"))) _Thread_local int per_thread;
#elif defined FILLS_A_TABLE
void (*const table[])(void *) = {handler};
#endif

APART void inner(void *argument)
{
#if defined RECURSES || defined RECURSES_UNDER_A_GUARD
    handler(argument);
#endif
    USE_STACK(1100);
}

#if defined ASSEMBLY_WITHOUT_TABLE
__asm__(".type handler, @function; handler: sub $4096, %rsp; add $4096, %rsp; ret");
#else
APART void handler(void *argument)
{
#if defined SWITCH
    // clang-format off
    switch (a) {
    case 0: b = 1; break;
    case 1: c = 2; break;
    case 2: b = c; break;
    case 3: c = b; break;
    case 4: a = b; break;
    case 5: a = c; break;
    }
    // clang-format on
    guard_run(inner, argument);
#elif defined ALLOCATES
    pointer = malloc(1);
#elif defined LOCKS
    pthread_mutex_lock(argument);
#elif defined ASKS_THE_LOADER
    dladdr(pointer, argument);
#elif defined DYNAMIC_TLS
    per_thread++;
#elif defined CALLS_A_POINTER
    callback();
    a++;
#elif defined JUMPS_TO_A_POINTER
    callback();
#elif defined RECURSES
    inner(argument);
    a++;
#elif defined RECURSES_ALONE
    if (a)
        handler(argument);
    a++;
#elif defined RECURSES_UNDER_A_GUARD
    guard_run(inner, argument);
#elif defined VARIABLE_FRAME
    USE_STACK(a);
#elif defined DEEP_CHAIN
    USE_STACK(1100);
    inner(buffer);
#elif defined DEEP_UNDER_A_GUARD
    USE_STACK(1100);
    guard_run(inner, buffer);
#endif
}
#endif
