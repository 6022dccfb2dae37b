/* Carries a run to the program's descendants. */
#ifndef PYSHIM_LAUNCH_ENVIRONMENT_H
#define PYSHIM_LAUNCH_ENVIRONMENT_H

#define SHIM_FILE_NAME "libpyshim.so"

/* libc's setenv, also in a program such as bash that defines its own. */
void environment_set(const char *variable, const char *value);

/* Makes LD_PRELOAD name the shim at the absolute `path`, in place of any entry for it, so that it
 * is found from every folder. Other entries keep their order. */
void environment_preload(const char *path);

#endif
