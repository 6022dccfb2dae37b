/* The state that the handler reaches: one block for the process, one for each thread. */
#ifndef PYSHIM_SIGNAL_STATE_H
#define PYSHIM_SIGNAL_STATE_H

#include "memory/sampler.h"
#include "pyshim/shared.h"
#include "signal/clock.h"
#include "signal/modules.h"
#include "signal/native_walk.h"
#include "signal/python_walk.h"
#include "signal/wait.h"

#define SAMPLE_SIGNAL SIGURG

struct process {
    struct shared *shared; /* NULL while this process is not profiled */
    int pid;               /* differs from getpid() in a child of vfork or of a raw clone */
    uint64_t period_ns;
    bool wants_perf, needs_perf;    /* the second: also where it costs more than it is worth */
    _Atomic int64_t ended_drift_ns; /* see clock_end */
    bool wants_wall;
    bool times_kernel;
    _Atomic bool halts; /* see roster_halt_others */
    struct modules_process modules;
};

/* As in a WIRE_LABELS record. */
struct labels {
    bool has_changed; /* since the ring last carried them */
    uint32_t size;
    char text[WIRE_WORDS_MAX];
};

/* Mapped as zeros and touched only as it is used. A later thread inherits it, with its ring and
 * caches; a forked child starts afresh. */
struct thread {
    _Alignas(64) struct shared_slot *slot;
    struct wait_state wait;
    struct ring_writer ring;
    uint64_t prepared; /* how far the ring is resident */
    uint32_t samples;
    struct wire_thread id;
    uintptr_t stack_top; /* no frame of the thread's own stack lies above it */
    volatile bool busy;  /* the ring and the walkers are in use: see sample_begin */
    bool has_written;
    bool has_put_off; /* the last sample was not written, and its time is still owed */
    struct clock_state clock;
    struct modules_thread modules;
    struct labels labels;
    struct native_state native;
    struct python_state python;
    struct sampler_state memory;
};

extern struct process shim;
extern _Thread_local struct thread *this_thread; /* NULL in a thread that is not sampled */

#endif
