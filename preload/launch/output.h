/* Names and creates the capture file. */
#ifndef PYSHIM_LAUNCH_OUTPUT_H
#define PYSHIM_LAUNCH_OUTPUT_H

#include <limits.h>

#include "launch/settings.h"

struct output {
    int fd;
    bool is_folder;
    char path[PATH_MAX];
};

/* Creates an empty file that only its owner can read, with the lock that readers wait for.
 * A default name never replaces a file. A chosen one does, unless a run still claims it.
 * For a rotated capture it is a folder, which may exist already if its name was chosen. */
bool output_create(struct output *output, const struct settings *settings, const char *program,
                   struct launch_failure *failure);

/* Lets a later run take the name, although this one's reader may still be finishing the file. */
void output_release(int fd);

#endif
