/* Turns a private copy of a ring's bytes into the profile's events. */
#ifndef PYSHIM_CAPTURE_DECODE_H
#define PYSHIM_CAPTURE_DECODE_H

#include "capture/image.h"

/* Any bytes are safe: what makes no sense is counted as damage. No bytes stand for some that were
 * lost, definitions perhaps among them. */
void decode_records(struct image *image, uint32_t slot, const unsigned char *bytes, size_t size);

#endif
