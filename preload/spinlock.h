/* A lock that calls nothing, since a mutex's functions may be hooks. */
#ifndef PYSHIM_SPINLOCK_H
#define PYSHIM_SPINLOCK_H

#include <time.h>

#include "signal/arch.h"

#define SPINLOCK_TRIES 200 /* before each sleep */

static inline void spinlock_take(atomic_flag *lock)
{
    for (unsigned tries = 1; atomic_flag_test_and_set_explicit(lock, memory_order_acquire); tries++)
        if (tries % SPINLOCK_TRIES == 0)
            arch_syscall(SYS_nanosleep, (long)&(struct timespec){.tv_nsec = 1000}, 0, 0, 0);
}

static inline void spinlock_give(atomic_flag *lock)
{
    atomic_flag_clear_explicit(lock, memory_order_release);
}

#endif
