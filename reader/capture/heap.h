/* The sampled blocks of each process image, from their allocation to their free. */
#ifndef PYSHIM_CAPTURE_HEAP_H
#define PYSHIM_CAPTURE_HEAP_H

#include "capture/image.h"

/* Takes a WIRE_ALLOCATION. False if it is damaged. */
bool heap_add(struct image *image, struct lane *lane, const struct wire_sample *sample,
              struct event *event);

/* After a pass over the image's rings that began at `pass_ns`: finds the frees, and writes the
 * events up to then. With `is_last`, up to now. */
void heap_settle(struct image *image, uint64_t pass_ns, bool is_last);

void heap_end(struct image *image);

/* The recorder's profile_clear: the stacks that hold memory stay. Every frame must have had its
 * name. With `starts_file`, what is held is written again, so that the file stands by itself. */
void heaps_clear_profile(struct recording *recording, bool starts_file);

#endif
