/* Admits profiled processes at the recorder's socket. */
#ifndef PYSHIM_CAPTURE_DOOR_H
#define PYSHIM_CAPTURE_DOOR_H

#include <poll.h>

#include "capture/peer.h"

struct door {
    int listener;
    bool is_full;            /* out of descriptors, so the listener is not worth polling */
    struct visitor *waiting; /* stb_ds array of connections that have not greeted yet */
};

/* The next process that has greeted, or NULL. `peers` are those admitted so far. `error` gets a
 * text if one was turned away for a reason that the user should hear. Never waits. */
struct peer *door_next(struct door *door, struct peer *const *peers, struct error *error);

/* Appends what door_next should be called for to `*polled`, an stb_ds array. */
void door_watch(const struct door *door, struct pollfd **polled);

bool door_is_empty(const struct door *door);
void door_close(struct door *door);

#endif
