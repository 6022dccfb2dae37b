/* The captures in a folder. */
#ifndef PYSHIM_STORE_FOLDER_H
#define PYSHIM_STORE_FOLDER_H

#include <stdint.h>

#include "base/error.h"

/* Sets `*paths` to an stb_ds array of its *.pyshim entries, in the order of their names.
 * Fails if there is none. */
bool folder_list(const char *folder, char ***paths, struct error *error);
void folder_free_paths(char **paths);

/* A recorder's last write to a capture may come this long after the last event. */
#define FOLDER_LATE_WRITES_NS INT64_C(5000000000)

/* Sets `*times_ns`, to be freed, to when each was last written, or 0 if it is gone. Returns the
 * latest. */
int64_t folder_times(char *const *paths, int64_t **times_ns);

#endif
