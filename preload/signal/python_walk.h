/* Walks the calling thread's Python stack, with or without the GIL. */
#ifndef PYSHIM_SIGNAL_PYTHON_WALK_H
#define PYSHIM_SIGNAL_PYTHON_WALK_H

#include "signal/python_chain.h"
#include "signal/python_code.h"
#include "signal/python_name.h"
#include "signal/python_task.h"

/* What a frame of the last sample was described from. */
struct python_seen {
    uintptr_t code, anchor;
    int32_t position;
};

struct python_state {
    /* Each ring finds the interpreter for itself, so no handler waits for another. */
    struct python_runtime runtime;
    uint32_t generation, module_count; /* of the module list when it last looked */
    struct python_naming naming;
    struct python_tasks tasks;
    bool has_no_room;
    struct wire_walk walk;
    uint32_t sent_count;                      /* of frames, in the last sample */
    uint64_t deaths;                          /* python_all_deaths before it */
    struct python_seen seen[WIRE_PYTHON_MAX]; /* root first */
    struct wire_python_frame frames[WIRE_PYTHON_MAX];
    struct python_chain chain;
    struct python_codes codes;
};

/* Fills thread->python's `walk`, and `frames` with those that it does not share with the last
 * sample. Writes a definition to the ring for each code object that is new to it. Returns false if
 * one found no room, so the sample must be dropped. It comes after modules_describe and
 * native_walk. */
bool python_walk(struct thread *thread);

#endif
