/* One process image as the worker knows it, and its entries in the profile. */
#ifndef PYSHIM_CAPTURE_IMAGE_H
#define PYSHIM_CAPTURE_IMAGE_H

#include "capture/recording.h"
#include "capture/stack.h"
#include "capture/tasks.h"
#include "capture/waits.h"
#include "symbols/perf_map.h"

/* The worker's side of a ring, and of the thread that last wrote to it. */
struct lane {
    struct python_ring *python;
    struct wire_thread thread;
    char *python_name, *task_name;
    char *labels;               /* stb_ds array: keys and values in turn */
    struct wire_thread sampled; /* of the last sample */
    uint64_t sampled_ns;
    struct last_sample last;
    struct waits_lane waits;
    struct tasks tasks;

    /* Void in another epoch of the profile. */
    uint32_t epoch;
    thread_id thread_id;
    label_id labels_id;
};

struct image {
    struct recording *recording;
    const struct peer *peer;
    struct process process; /* all but its strings and counters */
    process_id process_id;
    uint32_t epoch;
    struct peer_totals totals;
    uint64_t seen_ns; /* CPU time in its samples */
    uint64_t past_ns; /* a moment that is known to have come */
    bool has_start, has_sample, has_noted;
    char root[32];
    struct perf_map *perf_map;
    struct heap *heap; /* NULL without --memory */
    struct python_process python;
    struct remote_python *remote_python; /* NULL until the first look */
    struct waits_image waits;
    struct file *interpreter_file; /* keeps python.binary open */
    struct lane *lanes;            /* stb_ds array, by slot */
    struct space **spaces;         /* stb_ds array, oldest first */
};

struct image *image_new(struct recording *recording, const struct peer *peer);

/* Records the image's end, and frees it. Its spaces must have been freed. */
void image_end(struct image *image);

/* The image's entry in the current epoch, marked as changed. */
struct process *image_process(struct image *image);

/* Takes over what the shim has put in the shared header since the last call. */
void image_refresh(struct image *image);

void image_add_totals(struct image *image, const struct peer_totals *totals);

struct lane *image_lane(struct image *image, uint32_t slot);

/* Makes `thread` the lane's thread, and returns its entry. */
struct thread *image_thread(struct image *image, struct lane *lane, struct wire_thread thread);

thread_id image_first_thread(struct image *image);

/* Whether a record's time lies within the image's life so far. */
bool image_has_time(struct image *image, uint64_t time_ns);

/* Reads the system's names for the live threads that Python has not named. */
void image_name_threads(struct image *image);

#endif
