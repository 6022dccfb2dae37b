/* The one model of a profile: built by the recorder, or loaded from captures.
 *
 * Each table is an stb_ds array indexed by its id type. Entry 0 exists and means "none".
 * Pointers into a table last until it next grows; strings never move. */
#ifndef PYSHIM_PROFILE_PROFILE_H
#define PYSHIM_PROFILE_PROFILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint32_t string_id, module_id, source_id, function_id, place_id, frame_id, stack_id,
    label_id, process_id, thread_id;

enum module_flag {
    MODULE_PROGRAM = 1,     /* the process's executable */
    MODULE_INTERPRETER = 2, /* holds CPython's evaluation loop; a C++ host may be both */
    MODULE_SHIM = 4,        /* libpyshim.so */
    MODULE_ANONYMOUS = 8,   /* code in no file, such as a JIT's; offsets are addresses */
    MODULE_UNREAD = 16,     /* the file that was mapped could not be opened */
};

struct module {
    string_id path;
    string_id build_id; /* in hex */
    uint64_t size;
    int64_t mtime_ns;
    uint64_t flags;
};

/* A Python source file as it was during the run. */
struct source {
    string_id path;
    string_id text; /* all of it, in UTF-8 with LF line ends; 0 if it was not kept */
    uint64_t hash;  /* XXH3-64 of the file's bytes; 0 if it could not be read */
};

enum function_kind {
    FUNCTION_NATIVE,
    FUNCTION_PYTHON,
    FUNCTION_MARKER, /* its name stands in brackets */
};

#define MARKER_KERNEL "[kernel]"
#define MARKER_PROCESS_START "[process start]"
#define MARKER_NATIVE_CUT "[native stack cut]"
#define MARKER_PYTHON_CUT "[python stack cut]"
#define MARKER_FRAMES_OMITTED "[frames omitted]"
#define MARKER_ORDER_UNSURE "[order approximate]"

struct function {
    uint32_t kind;  /* enum function_kind */
    string_id name; /* qualified, or demangled in full */
    string_id file;
    uint32_t first_line;
    module_id module; /* native */
    source_id source; /* Python */
};

/* A line of a function. */
struct place {
    function_id function;
    string_id file;
    uint32_t line;   /* 0 if unknown */
    place_id caller; /* the call that `function` was inlined at */
    string_id text;  /* of a Python line, if it was kept */
};

/* A native frame is a module and an ELF address in it, and gets its place later, if a symbol
 * covers it. Any other frame is a place alone. */
struct frame {
    uint64_t offset;
    module_id module;
    place_id place; /* the innermost of the inlined calls there */
};

/* A parent's id is below its children's. A loader may append to this table by itself, which
 * spares it the hashing; profile_stack catches up. */
struct stack {
    stack_id parent;
    frame_id frame;
};

#define LABEL_TASK "task" /* the name of an asyncio task */
#define LABEL_MARK "mark" /* of an EVENT_MARK: its text */

/* A set of labels is a chain of them. */
struct label {
    label_id parent;
    string_id key, value;
};

/* Running totals of a process. */
enum counter {
    COUNTER_CPU_NS,       /* used, by the kernel's clock */
    COUNTER_PERF_SAMPLES, /* user-mode samples by each clock */
    COUNTER_TICK_SAMPLES,
    COUNTER_LOST,
    COUNTER_LOST_NS,
    COUNTER_SKIPPED,    /* their time went to the next sample */
    COUNTER_NATIVE_CUT, /* samples whose native stack does not reach its root */
    COUNTER_PYTHON_CUT,
    COUNTER_COLD,    /* samples that the reader finished from a stack copy */
    COUNTER_DAMAGED, /* records that made no sense */
    COUNTER_COUNT,
};

/* One image of a process: exec starts another. Times are nanoseconds since the Unix epoch. */
struct process {
    uint64_t key; /* random: the same in each segment and window that holds the process */
    int32_t pid, parent_pid;
    string_id command; /* the arguments, quoted as a shell would need them */
    string_id folder;
    string_id host;
    string_id python;         /* "3.13.0" */
    int32_t rank;             /* MPI or Slurm; -1 without one */
    int64_t start_ns, end_ns; /* end_ns is 0 while it runs */
    uint64_t period_ns;
    uint64_t counters[COUNTER_COUNT]; /* since the start of the segment; loading adds them up */
    bool changed;                     /* since the store last wrote it */
};

struct thread {
    process_id process;
    uint32_t serial; /* with the process, its identity */
    int32_t tid;
    string_id name;
    int64_t start_ns, end_ns; /* 0 if unknown */
    uint64_t cpu_ns;          /* by the kernel's clock, once it has ended */
    bool changed;
};

/* The numbers are part of the file format. */
enum event_kind {
    /* `value` nanoseconds that ended at `time_ns`. */
    EVENT_USER,
    EVENT_KERNEL, /* its stack ends in MARKER_KERNEL */
    EVENT_READY,
    EVENT_GIL_WAIT,  /* `cause` held the GIL */
    EVENT_LOCK_WAIT, /* `cause` ended the wait */
    EVENT_IO,
    EVENT_SLEEP,
    EVENT_IDLE,  /* a join, or a pool's thread with no work */
    EVENT_AWAIT, /* a suspended task: no part of its thread's time */
    /* `value` bytes. */
    EVENT_ALLOCATED, /* by the stack, since its last such event */
    EVENT_HELD,      /* a signed change in what the stack holds */
    EVENT_UNTOUCHED, /* a signed change in the part of that which is not resident */
    EVENT_RESIDENT,  /* the process's resident size; no stack */
    /* No value. */
    EVENT_MARK,
    EVENT_KIND_COUNT,
};

enum event_flag {
    EVENT_HOLDS_GIL = 1,
    /* A window of a rotated recording opens with all that is held, so that it stands by itself.
     * Such events of one moment replace the process's earlier ones: see restated.h. */
    EVENT_RESTATED = 2,
};

struct event {
    int64_t time_ns; /* in order within a thread only roughly; stored to the microsecond */
    int64_t value;
    thread_id thread;
    stack_id stack;
    thread_id cause_thread;
    stack_id cause_stack;
    label_id labels;
    uint16_t kind;  /* enum event_kind */
    uint16_t flags; /* enum event_flag */
};

struct profile {
    char **strings; /* bytes without NUL, not always UTF-8; entry 0 is "" */
    struct module *modules;
    struct source *sources;
    struct function *functions;
    struct place *places;
    struct frame *frames;
    struct stack *stacks;
    struct label *labels;
    struct process *processes;
    struct thread *threads;
    struct event *events; /* has no entry 0 */
    string_id *notes;     /* sentences for the user about the run; no entry 0 */
    frame_id *named;      /* frames given a place since the store last wrote; no entry 0 */
    bool complete;        /* every capture loaded was closed by its reader and is undamaged */
    uint32_t epoch;       /* advanced by profile_clear: an id from another epoch is void */
    struct profile_index *index;
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);

/* Empties every table, so that a long recording's memory levels off. */
void profile_clear(struct profile *profile);

/* Each returns the id of an equal entry, adding one if there is none. */
string_id profile_string(struct profile *profile, const char *text);
module_id profile_module(struct profile *profile, struct module module);
source_id profile_source(struct profile *profile, struct source source);
function_id profile_function(struct profile *profile, struct function function);
place_id profile_place(struct profile *profile, struct place place);
frame_id profile_place_frame(struct profile *profile, place_id place);
frame_id profile_native_frame(struct profile *profile, module_id module, uint64_t offset);
frame_id profile_marker(struct profile *profile, const char *name);
stack_id profile_stack(struct profile *profile, stack_id parent, frame_id frame);
label_id profile_label(struct profile *profile, struct label label);
process_id profile_process(struct profile *profile, uint64_t key);
thread_id profile_thread(struct profile *profile, process_id process, uint32_t serial);
void profile_note(struct profile *profile, const char *text);

void profile_name_frame(struct profile *profile, frame_id frame, place_id place);

/* The value of the innermost label with this key, or NULL. */
const char *profile_label_value(const struct profile *profile, label_id labels, const char *key);

/* The label that has that value, or 0. */
label_id profile_label_find(const struct profile *profile, label_id labels, const char *key);

/* Whether a label is the number that asyncio gives a task for want of a name. */
bool profile_label_is_unnamed_task(const struct profile *profile, label_id label);

/* Of a stack's leaf. Entry 0 for a native frame that has no name. */
static inline const struct function *profile_function_at(const struct profile *profile,
                                                         stack_id stack)
{
    place_id place = profile->frames[profile->stacks[stack].frame].place;
    return &profile->functions[profile->places[place].function];
}

#endif
