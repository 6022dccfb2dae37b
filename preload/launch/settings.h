/* The settings of a run. Both the shim and the reader link preload/launch, so it needs only libc.
 */
#ifndef PYSHIM_LAUNCH_SETTINGS_H
#define PYSHIM_LAUNCH_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum settings_clock {
    SETTINGS_CLOCK_AUTO,
    SETTINGS_CLOCK_PERF,
    SETTINGS_CLOCK_TIMER,
};

/* One of them is 0; both are if everything is kept. */
struct settings_keep {
    uint64_t bytes, ns;
};

struct settings {
    const char *output; /* NULL for the default name */
    uint64_t period_ns;
    enum settings_clock clock;
    bool memory;
    bool paused;
    uint64_t delay_ns, duration_ns;
    uint64_t rotate_ns; /* 0 for one file */
    struct settings_keep keep;
    bool wall;
    bool no_source;
    bool quiet;
};

struct setting {
    const char *variable;
    const char *option;
    char letter;          /* of the short option, or 0 */
    const char *argument; /* NULL for a switch */
    const char *help;
    /* Stores the value in `field` and returns NULL, or returns what the text should have been. */
    const char *(*parse)(const char *text, void *field);
    size_t field;
};

/* Ends with an entry whose variable is NULL. */
extern const struct setting settings_table[];

/* Why a run cannot be profiled, in one line. */
struct launch_failure {
    char text[1024];
};

/* Always returns false. %m works. */
__attribute__((format(printf, 2, 3))) bool launch_fail(struct launch_failure *failure,
                                                       const char *format, ...);

/* Reads the environment. An empty variable counts as unset. */
bool settings_read(struct settings *settings, struct launch_failure *failure);

static inline bool settings_start_paused(const struct settings *settings)
{
    return settings->paused || settings->delay_ns;
}

/* This process's MPI or Slurm rank, or -1. */
int settings_rank(void);

#endif
