/* Owns the sampling and fault signals, while the program sees its own dispositions and masks. */
#ifndef PYSHIM_HOOKS_SIGNALS_H
#define PYSHIM_HOOKS_SIGNALS_H

#include <stdbool.h>
#include <stddef.h>

/* Installs the handlers, unless they are there. Until then every hook passes calls through. */
bool signals_start(void);

/* Whether the program believes that the calling thread blocks the sampling signal. */
bool signals_blocked(void);

/* Prepares the calling thread for samples: gives it an alternate stack and unblocks the sampling
 * signal. `blocked` is its creator's signals_blocked(). Also called in a forked child. */
void signals_thread_start(void *stack, size_t size, bool blocked);

/* After it the thread no longer uses the stack that it was given. */
void signals_thread_end(void);

/* Around exec and spawn: the kernel's mask and ignored signals become what the program believes
 * them to be, so that the new image inherits those. Both are safe in a child of vfork. */
void signals_before_exec(void);
void signals_after_exec(void);

#endif
