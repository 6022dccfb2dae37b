/* Turns a sample's raw frames into one stack of the profile. */
#ifndef PYSHIM_CAPTURE_STACK_H
#define PYSHIM_CAPTURE_STACK_H

#include "profile/profile.h"
#include "pyshim/wire.h"

struct image;
struct lane;

/* A ring's last sample, since most of it is in the next one too. The lists are stb_ds arrays. */
struct last_sample {
    struct wire_native_frame *native; /* leaf first */
    struct wire_python_frame *python;

    /* Void in another epoch of the profile. */
    uint32_t epoch;
    frame_id *native_ids, *python_ids;
    uint64_t *native_hashes, *python_hashes; /* of each frame and all its callers */
    stack_id stack;
    frame_id *frames;          /* of both kinds and root first, as they were last merged */
    stack_id *stacks;          /* that end in each of those */
    struct known_stack *known; /* direct-mapped by hash, so that a loop's samples need no merging */
};

/* Samples that share frames with it then count as damaged. */
void stack_forget(struct last_sample *last);

/* `sample` is at least as large as its header. Returns 0 if it is damaged. */
stack_id stack_decode(struct image *image, struct lane *lane, const struct wire_sample *sample);

#endif
