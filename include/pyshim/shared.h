/* The memory that one process image shares with the reader: a sparse memfd that holds a
 * `struct shared` and then one ring for each slot. The reader trusts none of it. */
#ifndef PYSHIM_SHARED_H
#define PYSHIM_SHARED_H

#include "pyshim/rules.h"
#include "pyshim/time.h"
#include "pyshim/wire.h"
#include "pyshim/wire_memory.h"
#include "pyshim/wire_python.h"
#include "pyshim/wire_wait.h"

#define SHARED_SLOTS_MAX 32768 /* live threads in a process */
#define SHARED_SPAWNS 16
#define SHARED_NOTICE_MAX 320

/* Control words of one ring. A slot serves one thread at a time. */
struct shared_slot {
    struct ring_cursors cursors;
    _Atomic uint32_t tid;         /* 0 while the slot is free */
    _Atomic uint32_t serial;      /* stored before `tid` */
    _Atomic uint32_t perf_wanted; /* the serial of a thread that asks for a perf event */
    _Atomic uint32_t perf_served; /* by the reader: the last perf_wanted that it has acted on */
    _Atomic uint64_t lost;        /* samples that found no room */
    _Atomic uint64_t lost_ns;     /* the CPU time that they stood for */
    _Atomic uint64_t skipped;     /* samples whose time was added to the next one */
    struct wait_slot wait;
};

enum shared_state {
    SHARED_RUNNING,
    SHARED_EXECUTING, /* inside execve */
    SHARED_EXITING,
};

/* A child that may not have greeted the reader yet. The reader stays for it. */
struct shared_spawn {
    _Atomic uint64_t time_ns; /* 0 once the child has been seen */
    _Atomic int32_t pid;      /* 0 if it is not known yet */
};

/* It starts the memory and never changes its layout, so that a reader can use it to tell a shim
 * of another build so. */
struct shared_reply {
    _Atomic uint32_t flushed;       /* a futex: set once an exiting process's samples are on disk */
    char notice[SHARED_NOTICE_MAX]; /* for the program's stderr */
};

struct shared {
    struct shared_reply reply;
    _Atomic uint32_t state;        /* enum shared_state */
    _Atomic uint32_t slot_count;   /* slots ever used */
    _Atomic uint64_t start_cpu_ns; /* the process's CPU clock when its first thread's clock began */
    _Atomic uint64_t end_cpu_ns;   /* the process's CPU clock at exit or exec */

    /* Either side may pause: see shared_set_paused. A paused thread stops its timer if the reader
     * can wake it with a perf event, or has gone for good; otherwise it only slows the timer. */
    _Atomic uint32_t paused, needs_no_timer;
    _Atomic uint64_t pause_cpu_ns;  /* the process's CPU clock when it last paused */
    _Atomic uint64_t paused_cpu_ns; /* used during the pauses that have ended */
    _Atomic uint64_t resumed_ns;    /* when the last pause ended */

    /* While the reader sleeps, one SIGURG to `bell_pid` wakes it. The deadline keeps a dead
     * reader's process id from being signalled. */
    _Atomic int32_t bell_pid;
    _Atomic uint32_t bell_is_refused; /* the process has not been allowed to send it */
    _Atomic uint64_t bell_until_ns;

    struct shared_spawn spawns[SHARED_SPAWNS];
    struct wire_interpreter interpreter;
    char shim_notice[SHARED_NOTICE_MAX]; /* for the capture's notes */

    struct shared_slot slots[SHARED_SLOTS_MAX];
    struct wire_memory memory;
    _Alignas(4096) struct rule_table rules;
};

static inline size_t shared_size(size_t slot_count)
{
    return sizeof(struct shared) + slot_count * RING_BYTES;
}

/* `cpu_ns` is the process's CPU clock. Returns whether the state changed. */
static inline bool shared_set_paused(struct shared *shared, bool is_paused, uint64_t cpu_ns)
{
    if (atomic_load(&shared->paused) == is_paused)
        return false;
    uint64_t since_ns = atomic_exchange(&shared->pause_cpu_ns, cpu_ns);
    if (!is_paused && cpu_ns > since_ns)
        atomic_fetch_add(&shared->paused_cpu_ns, cpu_ns - since_ns);
    if (!is_paused)
        atomic_store(&shared->resumed_ns, time_now_ns(CLOCK_MONOTONIC));
    atomic_store(&shared->paused, is_paused);
    return true;
}

#define SHARED_TEXT_MAX 8192

/* The one message on a connection to the reader. It carries the memfd and, if that could be opened,
 * /proc/self/mem: through it the reader sees blocked threads even where ptrace is forbidden. */
struct shared_hello {
    uint64_t build; /* WIRE_BUILD, which both sides must agree on */
    int32_t pid, parent_pid;
    uint64_t time_ns;
    uint64_t cpu_ns; /* the process's CPU clock when the shim started */
    uint64_t period_ns;
    uint64_t modules; /* the address of the shim's struct modules_process */
    uint32_t wants_wall;
    int32_t rank;
    uint32_t is_paused;
    uint32_t text_size;
    /* The working folder, the executable and then the arguments, each with a NUL. */
    char text[SHARED_TEXT_MAX];
};

#endif
