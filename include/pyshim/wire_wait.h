/* What the shim tells the reader about the calls in which threads wait. */
#ifndef PYSHIM_WIRE_WAIT_H
#define PYSHIM_WIRE_WAIT_H

#include "pyshim/wire.h"

enum wait_kind {
    WAIT_GIL,
    WAIT_LOCK,
    WAIT_SLEEP,
    WAIT_JOIN,
    WAIT_IO,
    WAIT_KINDS,
};

/* A WIRE_WAIT sample's value is the length of the call that has just ended. Its detail[0] is the
 * address of the lock, or 0, and its detail[1] the wait_kind with this flag. A WIRE_WAKE sample is
 * taken just before the lock at detail[0] is released to a waiter. */
#define WIRE_WAIT_POOLED                                                                           \
    0x100U /* it stands for all short calls of its kind since the last such                        \
            */

/* A thread's running totals. With --wall, one precedes each sample that stands for time. */
struct wire_tally {
    struct ring_record record;
    struct wire_thread thread;
    uint64_t start_ns, time_ns;
    uint64_t resumed_ns;            /* as in struct shared */
    uint64_t cpu_ns;                /* by the precise clock */
    uint64_t called_ns[WAIT_KINDS]; /* inside calls that may block, with the CPU time used there */
    uint32_t blocked, preempted;    /* context switches */
    uint32_t slow_calls;            /* that lasted long enough to have blocked */
    uint32_t number;                /* of tallies that the thread has written, with this one */
};

/* The part of a slot from which the reader learns of a thread that stands still. */
struct wait_slot {
    _Atomic uint64_t self, stack_top; /* its pthread_t, and as in struct thread */

    /* The rest is kept only with --wall. */
    _Atomic uint64_t start_ns; /* 0 once the thread has written its last tally */
    _Atomic uint32_t tallies;
    _Atomic uint32_t kind;
    _Atomic uint64_t since_ns;           /* 0 outside a call; stored after `kind` and these: */
    _Atomic uint64_t pc, sp, fp;         /* as at the first instruction of the libc function */
    _Atomic uint64_t called[WAIT_KINDS]; /* see wait_called_ns */
};

/* A total is one word, so that a signal never finds it half changed. Its lowest bit is set during
 * a call, whose start has then been taken off the rest. */
static inline uint64_t wait_called_ns(uint64_t word, uint64_t now_ns)
{
    return (word & 1 ? word + 2 * now_ns : word) / 2;
}

#endif
