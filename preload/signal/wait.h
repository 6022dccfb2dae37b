/* With --wall: times the calls that may block, and decides which of them get a stack.
 *
 * Every call is added to its thread's totals, which costs two clock readings. A stack costs a
 * hundred times that, so only a call of at least `threshold` always gets one. Shorter calls share
 * one for each `threshold` that they add up to. The threshold follows the process's load. */
#ifndef PYSHIM_SIGNAL_WAIT_H
#define PYSHIM_SIGNAL_WAIT_H

#include "pyshim/wire_wait.h"

struct thread;

#define WAIT_BUCKETS 4096
#define WAIT_ANY_LOCK 1 /* a bucket's `lock` while it serves several */

/* Tells whoever releases a lock that a waiter is due for a stack. Races only cost a stack. */
struct wait_bucket {
    _Alignas(32) _Atomic uint32_t waiters;
    _Atomic uintptr_t lock;
    _Atomic uint64_t due_ns;
    _Atomic uint64_t blamed_ns; /* when a waker last wrote its stack */
};

extern struct wait_bucket wait_buckets[WAIT_BUCKETS];

/* What every call touches comes first. */
struct wait_state {
    /* The call in progress. */
    enum wait_kind kind;
    uint32_t slow_calls;
    uint64_t since_ns;  /* 0 if there is none */
    uintptr_t lock;     /* if it is announced */
    uint64_t closed_ns; /* when the last one ended */

    int64_t left_ns[WAIT_KINDS]; /* of short calls until one gets a stack; the next thread's too */
    uint64_t start_ns, cpu_base_ns;
    uint32_t blocked_base, preempted_base;
    uint32_t blocked_seen; /* at the last call that was due for a stack */
};

/* A hook's place in the stack: its own frame address, and the function that it stands in for. */
struct wait_site {
    const uintptr_t *frame;
    uintptr_t function;
};

/* In a forked child. */
void wait_forget(void);

void wait_thread_start(struct thread *thread, bool is_new);

/* Writes the last totals of a thread that ends, or ends the process. */
void wait_thread_end(struct thread *thread);

/* Writes the thread's totals. Needs sample_begin. */
void wait_tally(struct thread *thread);

/* A call that may block. It lives in the hook's frame. */
struct wait_call {
    struct wait_site site;
    enum wait_kind kind;
    uintptr_t lock; /* what it waits on, or 0 */

    /* Set by wait_begin. */
    uint64_t since_ns;
    bool is_announced;   /* in the lock's bucket */
    const void *near[2]; /* what wait_end will touch, which is cold after a sleep */
};

/* Neither changes errno. The thread's next call ends one that was left by longjmp or cancellation,
 * or that a signal handler has interrupted. */
void wait_begin(struct wait_call *call);
void wait_end(const struct wait_call *call, bool was_woken);

static inline struct wait_bucket *wait_bucket_of(uintptr_t lock)
{
    return &wait_buckets[(uint32_t)(lock * 0x9e3779b1U) / (UINT32_MAX / WAIT_BUCKETS + 1)];
}

static inline bool wait_has_waiters(const void *lock)
{
    const struct wait_bucket *bucket = wait_bucket_of((uintptr_t)lock);
    return atomic_load_explicit(&bucket->waiters, memory_order_relaxed);
}

/* Before a call that releases `lock`, if wait_has_waiters. */
void wait_wake(const void *lock, struct wait_site site);

#endif
