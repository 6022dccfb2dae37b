/* What was mapped where in a process, during one generation of its module list. */
#ifndef PYSHIM_CAPTURE_SPACE_H
#define PYSHIM_CAPTURE_SPACE_H

#include "capture/image.h"

struct space {
    uint32_t generation;
    uint64_t last_object; /* the last link_map that was read from outside */
    struct unwind_space *unwind;
    struct mapping *mappings;   /* stb_ds array */
    uint32_t epoch;             /* of `frames` */
    struct known_frame *frames; /* stb_ds map from an address */
    struct known_frame *recent; /* direct-mapped, before it: the map took 40% of a sample's cost */
};

/* Adds the space if it is new. NULL past a limit that only damage can reach. */
struct space *space_find(struct image *image, uint32_t generation);

/* Takes a WIRE_MODULE record, of which only `size` is known to be sound. False if it is damaged. */
bool space_add_module(struct image *image, const struct ring_record *record);

/* Sets ids[i] to the profile's frame for frames[i]. */
void space_frames(struct image *image, struct space *space, const struct wire_native_frame *frames,
                  size_t count, frame_id *ids);

/* Publishes unwind rules for the code that the last cold samples met. */
void space_publish(struct image *image);

/* Frees all but the newest `kept` spaces. */
void space_forget(struct image *image, size_t kept);

#endif
