/* Admits profiled processes at the recorder's socket. */
#ifndef PYSHIM_CAPTURE_DOOR_H
#define PYSHIM_CAPTURE_DOOR_H

#include <poll.h>

#include "capture/peer.h"
#include "capture/request.h"

struct door {
    int listener;
    bool is_full;            /* out of descriptors, so the listener is not worth polling */
    struct visitor *waiting; /* stb_ds array of connections that have not greeted yet */
};

/* One of three: a new peer; a request, with the connection to answer on and close; or why a process
 * was turned away. */
struct arrival {
    struct peer *peer;
    int connection; /* -1 without a request */
    struct request request;
    struct error refusal;
};

/* False if nothing more has arrived. `peers` are those admitted so far. Never waits. */
bool door_next(struct door *door, struct peer *const *peers, struct arrival *arrival);

/* Appends what door_next should be called for to `*polled`, an stb_ds array. */
void door_watch(const struct door *door, struct pollfd **polled);

bool door_is_empty(const struct door *door);
void door_close(struct door *door);

#endif
