/* Copies what a process has written, and queues it for the worker. */
#ifndef PYSHIM_CAPTURE_HARVEST_H
#define PYSHIM_CAPTURE_HARVEST_H

#include "capture/worker.h"

/* Returns whether there was anything. While the worker is far behind it takes nothing, unless this
 * is the last chance: the rings then fill, and the shim counts what it loses. */
bool harvest_peer(struct peer *peer, struct worker *worker, bool is_last_chance);

#endif
