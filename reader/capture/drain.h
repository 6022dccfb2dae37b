/* The recorder's first thread: follows processes and empties their rings. It never waits for
 * DWARF, a disk or the worker. */
#ifndef PYSHIM_CAPTURE_DRAIN_H
#define PYSHIM_CAPTURE_DRAIN_H

#include "capture/control.h"

/* Returns when `root_pid` and every other profiled process have ended. Every signal must be
 * blocked. */
void drain_run(int listener, int root_pid, struct control *control);

#endif
