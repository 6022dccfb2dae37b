/* Reads the loader's list from outside: a thread may block in a library that no sample has met. */
#ifndef PYSHIM_CAPTURE_REMOTE_MODULES_H
#define PYSHIM_CAPTURE_REMOTE_MODULES_H

#include "capture/space.h"

/* The image's current space, with every object that is loaded now. NULL if there can be none.
 * Needs remote_begin. */
struct space *remote_modules_space(struct image *image);

#endif
