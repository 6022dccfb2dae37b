/* Stands in for the calls that may block, and for those that end a wait for a lock. */
#ifndef PYSHIM_HOOKS_WAITS_H
#define PYSHIM_HOOKS_WAITS_H

/* Sends the hooks through their timed versions if shim.wants_wall, and else straight to libc. */
void waits_aim(void);

#endif
