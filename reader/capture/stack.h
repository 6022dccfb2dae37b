/* Turns a sample's raw frames into one stack of the profile. */
#ifndef PYSHIM_CAPTURE_STACK_H
#define PYSHIM_CAPTURE_STACK_H

#include "capture/image.h"

/* `sample` is at least as large as its header. Returns 0 if it is damaged. */
stack_id stack_decode(struct image *image, struct lane *lane, const struct wire_sample *sample);

#endif
