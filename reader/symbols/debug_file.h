/* Finds the files that belong to a module: its binary, and the one with its debug data. */
#ifndef PYSHIM_SYMBOLS_DEBUG_FILE_H
#define PYSHIM_SYMBOLS_DEBUG_FILE_H

#include "profile/profile.h"
#include "symbols/binary.h"

/* In all, `dirs` is a NULL-ended list of further folders to search, or NULL. */

/* The separate debug file of `binary`, by build id or debug link. NULL if none matches.
 * The network is asked last, and only if DEBUGINFOD_URLS is set. */
struct binary *debug_file_open(const struct binary *binary, const char *const *dirs);

/* The very file that `module` was during the run. NULL if it is gone or has changed. */
struct binary *debug_file_open_module(const struct profile *profile, module_id module,
                                      const char *const *dirs);

/* Calls `accept` until it returns true: for `path`, then for each end of it under each folder,
 * longest first. */
bool debug_file_try_places(const char *path, const char *const *dirs,
                           bool (*accept)(const char *path, void *argument), void *argument);

#endif
