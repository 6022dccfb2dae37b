/* The words of the stack that the last walk read.
 *
 * A walk depends on nothing else. So once it stands where the last one stood, and those words are
 * as they were, the rest of the stack is the same, and need be neither walked nor sent. */
#ifndef PYSHIM_SIGNAL_NATIVE_TRAIL_H
#define PYSHIM_SIGNAL_NATIVE_TRAIL_H

#include "pyshim/rules.h"

/* A walk adds only its outermost reads, so a deep trail takes a few samples to grow. */
#define TRAIL_FRESH 512
#define TRAIL_KEPT 12288
#define TRAIL_PREFETCHED 48

#define TRAIL_NO_FRAME UINT32_MAX

struct trail_read {
    uint64_t address, value;
};

/* Where the walk stood when it had read a return address. */
struct trail_mark {
    uint64_t fp_address;
    uint32_t callers; /* frames beyond that one; TRAIL_NO_FRAME for any other read */
};

/* All zeros is an empty trail. The two long lists go leaf first, and are filled from their ends. */
struct native_trail {
    struct trail_read reads[TRAIL_KEPT + TRAIL_PREFETCHED];
    uint32_t ahead; /* kept reads that this walk has not passed */
    uint32_t fresh_count;
    struct {
        struct trail_read read;
        struct trail_mark mark; /* whose callers are not counted yet */
    } fresh[TRAIL_FRESH];
    struct trail_mark marks[TRAIL_KEPT];
};

static inline void trail_forget(struct native_trail *trail)
{
    trail->ahead = trail->fresh_count = 0;
}

static inline void trail_note(struct native_trail *trail, struct trail_read read,
                              struct trail_mark mark)
{
    uint32_t at = trail->fresh_count++ % TRAIL_FRESH;
    trail->fresh[at].read = read;
    trail->fresh[at].mark = mark;
}

/* Passes the kept reads that come before a return address. Returns whether the next is that one.
 * Only return addresses are in order: a frame pointer may have been read from another stack. */
static inline bool trail_meets(struct native_trail *trail, struct trail_read read)
{
    uint32_t at = TRAIL_KEPT - trail->ahead;
    while (at < TRAIL_KEPT &&
           (trail->reads[at].address < read.address || trail->marks[at].callers == TRAIL_NO_FRAME))
        at++;
    trail->ahead = TRAIL_KEPT - at;
    return at < TRAIL_KEPT && trail->reads[at].address == read.address &&
           trail->reads[at].value == read.value;
}

/* After trail_meets. Returns how many frames follow if the rest is as it was and they are at most
 * `room`; otherwise TRAIL_NO_FRAME. It reads only what the walk would have. */
uint32_t trail_join(struct native_trail *trail, uint64_t fp_address, uint32_t room);

/* Keeps a walk that has reached the root, or has joined the trail `callers` frames before it. */
void trail_keep(struct native_trail *trail, uint32_t callers);

#endif
