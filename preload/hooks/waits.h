/* Stands in for the calls that may block, and for those that end a wait for a lock. */
#ifndef PYSHIM_HOOKS_WAITS_H
#define PYSHIM_HOOKS_WAITS_H

#include <stdbool.h>

/* Once, at the start: the calls are timed from now on, or never. */
void waits_choose(bool wants_wall);

#endif
