/* Takes back hooks that a run does not need. */
#ifndef PYSHIM_EXPORTS_H
#define PYSHIM_EXPORTS_H

#include <stddef.h>

/* Leads the calls that are bound to these functions to `reals`, and makes the loader pass over the
 * shim's symbols for them, so that they cost nothing at all. Where that fails, or the program has
 * kept an address, the functions are still called. */
void exports_withdraw(const void *const *functions, const void *const *reals, size_t count);

#endif
