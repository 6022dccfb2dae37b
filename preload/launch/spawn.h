#ifndef PYSHIM_LAUNCH_SPAWN_H
#define PYSHIM_LAUNCH_SPAWN_H

#include "launch/settings.h"

/* Starts `reader collect` in a session of its own, with the two descriptors and no others.
 * The caller gains no child that it can wait for, and gets no SIGCHLD. */
bool spawn_reader(const char *reader, int listener, int output, struct launch_failure *failure);

#endif
