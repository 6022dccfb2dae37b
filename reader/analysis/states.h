/* The states that a thread's time divides into. */
#ifndef PYSHIM_ANALYSIS_STATES_H
#define PYSHIM_ANALYSIS_STATES_H

#include "profile/profile.h"

/* The event kinds up to EVENT_IDLE. The first two are both "running". */
#define STATES_COUNT (EVENT_IDLE + 1)

/* As JSON and CSV have it. */
static inline const char *states_key(enum event_kind kind)
{
    static const char *const keys[STATES_COUNT] = {"running", "running", "ready", "gil",
                                                   "lock",    "io",      "sleep", "idle"};
    return keys[kind];
}

/* In a sentence. */
static inline const char *states_title(enum event_kind kind)
{
    static const char *const titles[STATES_COUNT] = {
        "running", "running", "ready", "waiting for the GIL", "waiting for a lock",
        "in I/O",  "asleep",  "idle"};
    return titles[kind];
}

#endif
