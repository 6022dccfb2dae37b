/* Takes the growing profile to disk, and keeps its size in bounds. */
#ifndef PYSHIM_CAPTURE_SINK_H
#define PYSHIM_CAPTURE_SINK_H

#include "capture/recording.h"
#include "capture/windows.h"
#include "store/writer.h"

struct sink_sizes {
    size_t stacks, sources, names;
};

struct sink {
    struct sink_sizes carried; /* into this segment, because they hold memory */
    int fd;
    struct store_writer *writer;
    uint64_t rotate_ns;     /* 0 for one file */
    uint64_t window_end_ns; /* 0 until the open window has an event */
    struct windows windows;
    bool is_running;
    bool has_lost;        /* events were dropped, because they could not be written */
    struct error failure; /* of the last write; empty if that worked */
};

/* Takes over `fd`: a file, or a folder if the settings say to rotate. */
void sink_open(struct sink *sink, int fd, const struct settings *settings);

/* Writes what the profile holds now, without waiting for names. */
void sink_flush(struct sink *sink, struct recording *recording);

/* The same, with the names that are ready; and starts a new window when it is time, or a new
 * segment if the profile has grown large. Returns whether more is left to write. */
bool sink_advance(struct sink *sink, struct recording *recording);

/* While no process runs, commands wait for the capture, and another run may take its name. */
void sink_set_running(struct sink *sink, bool is_running);

/* Waits for all names. `is_whole` says that the run was recorded to its end. */
void sink_close(struct sink *sink, struct recording *recording, bool is_whole);

#endif
