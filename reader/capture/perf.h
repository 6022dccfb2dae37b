/* The reader holds each thread's perf event, so the program has no descriptor or mapping of it,
 * and makes no system call that a seccomp filter might punish. */
#ifndef PYSHIM_CAPTURE_PERF_H
#define PYSHIM_CAPTURE_PERF_H

#include "capture/peer.h"

/* Finds out in the background whether perf events are allowed, and raises SIGURG once it knows:
 * the first one on an idle machine takes milliseconds to open. */
void perf_probe(void);

/* The errno value for which perf is refused, or 0. */
int perf_refusal(void);

/* Opens an event for each thread that has asked for one, and closes those of ended threads.
 * A thread that cannot have one stays on its timer. */
void perf_serve(struct peer *peer);

#endif
