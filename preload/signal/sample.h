/* Writes the calling thread's stacks to its ring. */
#ifndef PYSHIM_SIGNAL_SAMPLE_H
#define PYSHIM_SIGNAL_SAMPLE_H

#include "pyshim/time.h"
#include "signal/state.h"

/* Claims the ring and the walkers against a signal handler on the same thread. Everything that
 * writes to the ring does so between a successful sample_begin and a sample_end. */
static inline bool sample_begin(struct thread *thread)
{
    if (thread->busy)
        return false;
    thread->busy = true;
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}

static inline void sample_end(struct thread *thread)
{
    atomic_signal_fence(memory_order_seq_cst);
    thread->busy = false;
}

/* Walks both stacks from `registers`, which it changes. Returns false, and counts the loss, if
 * the ring has no room. SIGSEGV and SIGBUS must not be blocked. */
bool sample_write(struct thread *thread, const struct wire_measure *measure,
                  struct wire_registers *registers);

/* Writes a wire_words record. False if the ring has no room. */
bool sample_write_words(struct thread *thread, enum wire_type type, const char *text, size_t size);

/* Makes the ring's next pages resident during its first lap, so that samples do not fault on them.
 * For a caller that makes system calls anyway. */
void sample_prepare_ring(struct thread *thread);

/* Wakes the reader if it sleeps. At most one system call for each of its sleeps. */
void sample_wake_reader(uint64_t now_ns);

#endif
