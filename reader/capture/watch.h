/* With --wall: looks at the threads that stand still, since they write nothing until they go on. */
#ifndef PYSHIM_CAPTURE_WATCH_H
#define PYSHIM_CAPTURE_WATCH_H

#include "capture/image.h"

/* After each pass over the image's rings, which began at `now_ns`. */
void watch_pass(struct image *image, uint64_t now_ns);

/* Records every wait that is still in progress, and closes the ledgers. Later calls do nothing. */
void watch_end(struct image *image, uint64_t now_ns);

/* Moves all that is known so far to the profile: before it is cleared, or a capture is cut. */
void watch_settle(struct recording *recording);

#endif
