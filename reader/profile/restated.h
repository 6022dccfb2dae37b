/* Makes the windows of a rotated recording add up. */
#ifndef PYSHIM_PROFILE_RESTATED_H
#define PYSHIM_PROFILE_RESTATED_H

#include "profile/profile.h"

/* Call it once all captures are loaded, in any order. Where a process has earlier events, turns
 * those with EVENT_RESTATED into plain changes: none between adjacent windows, and the difference
 * across a gap. */
void restated_join(struct profile *profile);

#endif
