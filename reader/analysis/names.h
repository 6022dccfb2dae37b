/* Short forms of function names and paths. */
#ifndef PYSHIM_ANALYSIS_NAMES_H
#define PYSHIM_ANALYSIS_NAMES_H

#include <stdbool.h>

/* A native name without its return type, arguments, template arguments and compiler's suffixes.
 * A name that Cython made is given its Python form. To be freed. */
char *names_shorten(const char *name);

/* libfoo-1a2b3c4d.so.1 gives libfoo.so, and foo.cpython-313-x86_64-linux-gnu.so gives foo.so.
 * To be freed. */
char *names_short_module(const char *name);

/* The part of a Python file's path below the standard library or a package folder, or NULL. */
const char *names_in_library(const char *path);

/* The end of `path` that is enough to know the file by. `folder` is where the run started. */
const char *names_short_path(const char *path, const char *folder);

#endif
