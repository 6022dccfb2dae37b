/* Finds who held the GIL during a wait, or who ended a wait for a lock.
 *
 * The evidence is in other threads' rings, so a wait is kept back until all have been read again.
 * Times are CLOCK_MONOTONIC. All ids are of the profile's current epoch. */
#ifndef PYSHIM_CAPTURE_BLAME_H
#define PYSHIM_CAPTURE_BLAME_H

#include "profile/profile.h"

/* A thread that released `lock` to a waiter at `end_ns`; or, with no lock, held the GIL. */
struct blame_clue {
    uint64_t lock;
    uint64_t start_ns, end_ns;
    thread_id thread;
    stack_id stack;
};

struct blame_wait {
    struct event event;
    uint64_t lock;
    uint64_t start_ns, end_ns; /* of the call that was sampled */
};

/* Start from {0}. */
struct blame {
    struct blame_clue *clues; /* stb_ds arrays, oldest first */
    struct blame_wait *waits;
    size_t old_waits;    /* those from before the current pass */
    size_t old_clues[2]; /* those from before the current pass, and from before the last one */
};

void blame_add_clue(struct blame *blame, struct blame_clue clue);
void blame_add_wait(struct blame *blame, struct blame_wait wait, struct profile *profile);

/* After a pass over the rings: moves the waits that can be judged to the profile. */
void blame_advance(struct blame *blame, uint64_t now_ns, struct profile *profile);

/* Moves every wait to the profile, and frees the rest. */
void blame_flush(struct blame *blame, struct profile *profile);

#endif
