/* Walks the calling thread's Python stack, with or without the GIL. */
#ifndef PYSHIM_SIGNAL_PYTHON_WALK_H
#define PYSHIM_SIGNAL_PYTHON_WALK_H

#include "pyshim/wire_python.h"

struct thread;

struct python_state {
    struct wire_walk walk;
    struct wire_python_frame frames[WIRE_PYTHON_MAX];
};

/* Fills `walk` and `frames` of thread->python, and writes a definition to the ring for each code
 * object that is new to it. Returns false if one found no room, so the sample must be dropped. */
bool python_walk(struct thread *thread);

#endif
