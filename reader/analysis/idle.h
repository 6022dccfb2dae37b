/* Tells the waits that are no one's delay: a join, or a pool's thread with no work. */
#ifndef PYSHIM_ANALYSIS_IDLE_H
#define PYSHIM_ANALYSIS_IDLE_H

#include "profile/profile.h"

/* Needs no names of native frames, so the recorder can ask at once. */
bool idle_is(const struct profile *profile, enum event_kind kind, stack_id stack);

#endif
