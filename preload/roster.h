/* Gives each thread a ring, a signal stack and a clock, and takes them back for reuse. */
#ifndef PYSHIM_ROSTER_H
#define PYSHIM_ROSTER_H

#include "signal/state.h"

/* Starts on shim.shared, whose file has room for `slot_limit` rings. */
void roster_open(size_t slot_limit);

/* After a pause: starts the timers of all threads again. */
void roster_wake(void);

/* In a forked child: forgets the parent's threads and unmaps their rings. */
void roster_drop(void);

/* Starts sampling the calling thread until it ends. `is_new` says that it has only just begun;
 * `blocked` is its creator's signals_blocked(). False with errno set if it cannot be sampled. */
bool roster_enter(uintptr_t stack_top, bool is_new, bool blocked);

/* Whether any thread but the caller is sampled. */
bool roster_has_others(void);

/* Stops every other thread for good, wherever it is, and blocks the caller's signals. The caller
 * must end the process, and take no lock on the way. */
void roster_halt_others(void);

#endif
