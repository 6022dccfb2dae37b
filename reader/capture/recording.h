/* What the worker's parts share. Only the worker's thread touches it. */
#ifndef PYSHIM_CAPTURE_RECORDING_H
#define PYSHIM_CAPTURE_RECORDING_H

#include "capture/files.h"
#include "capture/namer.h"
#include "capture/python.h"

struct recording {
    struct profile *profile;
    struct files files;
    struct namer *namer;
    struct python_sources *sources;
    struct heap **heaps;    /* stb_ds array */
    int64_t unix_offset_ns; /* from CLOCK_MONOTONIC to the Unix epoch */
    int64_t ended_drift_ns; /* left by processes too short to steer their own weights */
    bool times_kernel;
    char host[256];
    struct image **watched; /* stb_ds array: those recorded with --wall */

    /* stb_ds arrays for the sample in hand. */
    struct wire_native_frame *native;
    frame_id *native_ids, *merged;
};

void recording_init(struct recording *recording, bool keeps_source);

/* The namer must be idle, and every image ended. */
void recording_clean_up(struct recording *recording);

/* Follows a step of the real-time clock, such as after a suspend. */
void recording_set_clock(struct recording *recording);

static inline int64_t recording_time_ns(const struct recording *recording, uint64_t monotonic_ns)
{
    return (int64_t)(monotonic_ns + (uint64_t)recording->unix_offset_ns);
}

#endif
