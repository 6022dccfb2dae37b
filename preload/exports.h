/* Takes back hooks that a run does not need. */
#ifndef PYSHIM_EXPORTS_H
#define PYSHIM_EXPORTS_H

#include <stddef.h>

/* Makes the loader pass over the shim's symbols for these functions, so that a call which is bound
 * from now on costs nothing at all. The functions must go on working for those bound already. */
void exports_withdraw(const void *const *functions, size_t count);

#endif
