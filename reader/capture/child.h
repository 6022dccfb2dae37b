/* Runs a command under the shim, as if the user had run it. */
#ifndef PYSHIM_CAPTURE_CHILD_H
#define PYSHIM_CAPTURE_CHILD_H

#include <limits.h>

#include "base/error.h"

struct child_result {
    int status; /* as waitpid gives it, also if the command could not be run */
    char capture[PATH_MAX];
};

/* The settings come from the environment. Signals sent to this process alone are passed on.
 * Returns false if the command did not start. */
bool child_run(char *const *command, struct child_result *result, struct error *error);

/* Ends this process as the command ended: with its exit status, or by its signal. */
_Noreturn void child_exit_alike(int status);

#endif
