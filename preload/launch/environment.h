/* Carries a run to the program's descendants. */
#ifndef PYSHIM_LAUNCH_ENVIRONMENT_H
#define PYSHIM_LAUNCH_ENVIRONMENT_H

#include <stdbool.h>

#define SHIM_FILE_NAME "libpyshim.so"

/* libc's setenv, also in a program such as bash that defines its own. */
void environment_set(const char *variable, const char *value);

/* Makes LD_PRELOAD name the shim at the absolute `path`, in place of any entry for it, so that it
 * is found from every folder. Other entries keep their order. */
void environment_preload(const char *path);

/* Whether `path` is a file that this process may run. */
bool environment_is_program(const char *path);

/* Looks for a program in a list like PATH, and leaves it in `path`, of PATH_MAX bytes. An empty
 * entry is the working folder, as for execvp, only with `tries_here`. */
bool environment_find(const char *folders, const char *name, bool tries_here, char *path);

#endif
