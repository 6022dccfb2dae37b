/* Finds out from outside what a thread is doing, without stopping or signalling it. */
#ifndef PYSHIM_CAPTURE_LOOK_H
#define PYSHIM_CAPTURE_LOOK_H

#include "capture/image.h"

struct look {
    stack_id stack;  /* 0 if the thread is gone, or moved during the look */
    bool is_running; /* it then has only its Python frames */
    bool holds_gil;
    string_id task; /* the asyncio task that it is in, or 0 */
    enum wait_kind kind;
    uint64_t since_ns; /* of the call, if a hook saw it */
    uint64_t runs;     /* blocked_runs */
};

/* Looks at the thread in a slot, and makes it its lane's thread. */
struct look look_at(struct image *image, uint32_t slot);

/* Starts a reading of the image's memory, and returns what reads its Python frames. */
struct remote_python *look_python(struct image *image);

/* The stack of that reader's chain, with the recording's native frames unless `native_walk` is
 * NULL. */
stack_id look_merge(struct image *image, const struct wire_walk *native_walk);

#endif
