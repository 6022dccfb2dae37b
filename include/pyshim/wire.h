/* The records that a profiled thread writes to its ring. Private: both sides are one build.
 *
 * Definitions belong to the ring that carries them and outlive the thread, because a later thread
 * reuses the ring together with the caches behind it. */
#ifndef PYSHIM_WIRE_H
#define PYSHIM_WIRE_H

#include "pyshim/ring.h"

#define PAGE_BYTES 4096U

enum wire_type {
    WIRE_PADDING,
    WIRE_SAMPLE,
    WIRE_MODULE,
    WIRE_THREAD_END,
    WIRE_LABELS,      /* wire_words: all of the thread's keys and values, in turn */
    WIRE_MARK,        /* wire_words: one string */
    WIRE_CODE,        /* wire_python.h */
    WIRE_THREAD_NAME, /* wire_python.h */
    WIRE_TASK_NAME,   /* wire_python.h */
    WIRE_TALLY,       /* wire_wait.h */
    WIRE_TYPE_COUNT,
};

/* A thread's serial number tells it from an earlier one with the same id. */
struct wire_thread {
    uint32_t tid;
    uint32_t serial;
};

/* Each stack keeps at most this many frames: a deeper one keeps both ends. */
#define WIRE_NATIVE_MAX 6144
#define WIRE_PYTHON_MAX 2048
#define WIRE_COPY_MAX (64U * 1024)

struct wire_native_frame {
    uint64_t pc; /* inside the instruction: a return address has had 1 taken off */
    uint64_t sp; /* the frame's own stack pointer; it ends at its caller's */
};

struct wire_python_frame {
    uint32_t code;        /* the slot that the ring's last such WIRE_CODE record defined */
    uint32_t instruction; /* see wire_python.h */
    uint64_t anchor;      /* an address inside the native frame that runs it, or 0 */
};

/* x86-64's general registers and return address, in DWARF's numbering. */
#define WIRE_REGISTER_COUNT 17
struct wire_registers {
    uint64_t value[WIRE_REGISTER_COUNT];
    uint64_t valid; /* a bit for each */
};

/* Why a walk ended. */
enum wire_walk_end {
    WIRE_WALK_ROOT,   /* the stack is whole */
    WIRE_WALK_COLD,   /* no rule for the last frame: the reader goes on from a copy of the stack */
    WIRE_WALK_BROKEN, /* frames beyond the last one are unknown */
};

/* The shape of one of a sample's two stacks. Frames go leaf first. */
struct wire_walk {
    uint16_t count;
    uint16_t cut_at;  /* if `omitted`, the index of the first frame after the gap */
    uint32_t omitted; /* frames left out of the middle of a very deep stack */
    uint16_t end;     /* enum wire_walk_end */
    uint16_t flags;   /* the walker's own */
    uint32_t shared;  /* of `count`: the outermost frames of the ring's last sample, not repeated */
};

enum wire_sample_kind {
    WIRE_USER_PERF, /* value: nanoseconds in user mode, seen by the perf event */
    WIRE_USER_TICK, /* the same, seen by the CPU timer */
    WIRE_KERNEL,    /* value: nanoseconds in the kernel, on behalf of this stack */
    WIRE_WAIT,      /* wire_wait.h */
    WIRE_WAKE,
    WIRE_ALLOCATION, /* wire_memory.h */
    WIRE_KIND_COUNT,
};

/* What a sample measured. */
struct wire_measure {
    uint64_t kind;    /* enum wire_sample_kind */
    uint64_t time_ns; /* CLOCK_MONOTONIC */
    uint64_t value;
    uint64_t detail[2]; /* the kind's own */
};

/* Followed by the unshared native and Python frames and, if `copy_size` is not 0, by the
 * wire_registers of the last native frame and the stack from RULES_RED_ZONE below its `sp`. */
struct wire_sample {
    struct ring_record record;
    struct wire_thread thread;
    struct wire_measure measure;
    struct wire_walk native;
    struct wire_walk python;
    uint32_t generation; /* of the module list */
    uint32_t copy_size;
};

#define WIRE_BUILD_ID_MAX 32

/* A loaded ELF object. Within one generation, objects are only added. */
struct wire_module {
    struct ring_record record;
    uint64_t start, end;   /* of its executable segments */
    uint64_t bias;         /* added to the file's addresses */
    uint64_t headers_hash; /* wire_hash of its program headers */
    uint32_t generation;
    uint16_t is_program;
    uint16_t build_id_size;
    unsigned char build_id[WIRE_BUILD_ID_MAX];
    char path[]; /* as the loader has it, with a NUL */
};

/* Written only for a thread that has written something else. */
struct wire_thread_end {
    struct ring_record record;
    struct wire_thread thread;
    uint64_t time_ns;
    uint64_t cpu_ns;
    char name[16];
};

#define WIRE_WORDS_MAX 1024

struct wire_words {
    struct ring_record record;
    struct wire_thread thread;
    uint64_t time_ns;
    uint64_t size;
    char text[]; /* strings, each with its NUL */
};

/* Folds one word into a hash. */
static inline uint64_t wire_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

static inline uint64_t wire_hash(const uint64_t *words, size_t count)
{
    uint64_t hash = count;
    for (size_t i = 0; i < count; i++)
        hash = wire_mix(hash, words[i]);
    return hash;
}

#endif
