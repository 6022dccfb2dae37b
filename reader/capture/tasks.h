/* With --wall: records where the tasks of a thread's asyncio loop are suspended. */
#ifndef PYSHIM_CAPTURE_TASKS_H
#define PYSHIM_CAPTURE_TASKS_H

#include "profile/profile.h"
#include "pyshim/wire.h"

struct image;
struct lane;

/* A lane's part. */
struct tasks {
    bool may_exist;            /* the ring has defined a function that runs a loop */
    struct awaiting *awaiting; /* stb_ds map from a task's address, as of `seen_ns` */
    struct wire_thread thread;
    uint64_t since_ns; /* of the call that the thread was in then, or 0 */
    uint64_t seen_ns, next_ns;
};

/* Whether a sound WIRE_CODE record defines a function that runs an event loop. */
bool tasks_are_run_by(const struct ring_record *code);

/* The same for any frame of a stack. */
bool tasks_are_run_in(const struct profile *profile, stack_id stack);

/* Looks at the tasks of the thread in a slot, as often as that stays cheap. */
void tasks_watch(struct image *image, uint32_t slot, uint64_t now_ns);

/* Records the awaits in progress, and forgets them. */
void tasks_flush(struct image *image, struct lane *lane);

#endif
