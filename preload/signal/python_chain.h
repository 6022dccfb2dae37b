/* Follows the calling thread's chain of Python frames, and looks no further into them. */
#ifndef PYSHIM_SIGNAL_PYTHON_CHAIN_H
#define PYSHIM_SIGNAL_PYTHON_CHAIN_H

#include "signal/python_runtime.h"

struct thread;

struct python_link {
    uintptr_t frame;
    uintptr_t anchor; /* as in wire_python_frame */
};

struct python_chain {
    uint32_t depth; /* with the frames that were left out */
    bool is_whole;
    bool holds_gil;
    uintptr_t state; /* the innermost thread state, or 0 */
    uintptr_t cycle; /* a frame that only a cycle would lead back to */
    struct python_link links[WIRE_PYTHON_MAX];
};

#define PYTHON_HALF (WIRE_PYTHON_MAX / 2)

/* The link `depth` frames from the leaf. Those beyond the first half overwrite each other in turn,
 * so that the last ones stay. */
static inline struct python_link *python_chain_link(struct python_chain *chain, uint32_t depth)
{
    return &chain->links[depth < PYTHON_HALF ? depth : PYTHON_HALF + depth % PYTHON_HALF];
}

/* Fills thread->python.chain. Needs the guard. Returns false if the interpreter was caught between
 * two stores: no link can then be trusted, as after a fault. */
bool python_chain_follow(struct thread *thread);

#endif
