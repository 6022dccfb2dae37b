/* The folder of a rotated capture: one self-contained file for each window of time. */
#ifndef PYSHIM_CAPTURE_WINDOWS_H
#define PYSHIM_CAPTURE_WINDOWS_H

#include "base/error.h"
#include "launch/settings.h"

struct window {
    char name[64];
    uint64_t size;
    int64_t end_ns; /* since the Unix epoch */
};

struct windows {
    int folder_fd;
    struct settings_keep keep;
    struct window *closed; /* stb_ds array, oldest first; empty if all are kept */
    uint64_t closed_bytes;
    struct window open;
};

/* Takes over `folder_fd`, and the windows that earlier runs left there. */
void windows_init(struct windows *windows, int folder_fd, struct settings_keep keep);
void windows_clean_up(struct windows *windows);

/* A new, locked file that takes the place of the open window. -1 on failure. */
int windows_next(struct windows *windows, struct error *error);

/* Drops the oldest windows, so that the folder stays within `keep` after the next write too.
 * `fd` is the open window. Returns whether that has taken its share of the room. */
bool windows_trim(struct windows *windows, int fd);

#endif
