/* Charges the CPU time of BLAS and OpenMP threads to the Python line that they worked for. */
#ifndef PYSHIM_ANALYSIS_POOLS_H
#define PYSHIM_ANALYSIS_POOLS_H

#include "profile/profile.h"

#define MARKER_POOL "[pool thread, inferred]"

/* The pool library that started the thread of this stack, or 0. A stack with Python has none. */
module_id pools_library_of(const struct profile *profile, stack_id stack);

/* Puts the stack of the one Python line that was inside the library, and MARKER_POOL, above each
 * CPU sample of a pool's thread. A sample stays as it is if there was no such line, or two. */
void pools_charge(struct profile *profile);

#endif
