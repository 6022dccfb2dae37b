/* Decodes the Python side of a process's records. */
#ifndef PYSHIM_CAPTURE_PYTHON_H
#define PYSHIM_CAPTURE_PYTHON_H

#include "profile/profile.h"
#include "pyshim/wire_python.h"
#include "symbols/binary.h"
#include "symbols/python_source.h"

/* What the decoder needs to know of a process. The recorder keeps it current. */
struct python_process {
    struct python_sources *sources;
    struct wire_interpreter interpreter; /* a private copy */
    const struct binary *binary;         /* that holds the evaluation loop; NULL until seen */
    uint64_t bias;                       /* of `binary` */
    const char *folder;                  /* the working folder at start */
    const char *root;                    /* "/proc/PID/root" in another mount namespace, else "" */
};

/* The code objects that one ring has defined. It follows the profile's epoch by itself. */
struct python_ring;
struct python_ring *python_ring_new(const struct python_process *process);
void python_ring_free(struct python_ring *ring);

/* Takes a WIRE_CODE record, of which only `size` is known to be sound. False if it is damaged. */
bool python_define(struct python_ring *ring, const struct ring_record *record);

/* Takes a wire_name record. Returns the name in UTF-8, to be freed, or NULL if damaged. */
char *python_name(const struct ring_record *record, struct wire_thread *thread);

/* What asyncio calls a task that was given no name. To be freed. */
char *python_task_numbered(uint32_t number);

/* Sets ids[i] to the profile's frame for frames[i], or to 0 for one that is not shown. False if
 * they are damaged. */
bool python_frames(struct python_ring *ring, const struct wire_python_frame *frames, size_t count,
                   struct profile *profile, frame_id *ids);

/* A sample's two stacks, leaf first, with counts that have been checked against its size.
 * The native walk has been finished, so it ends in WIRE_WALK_ROOT or WIRE_WALK_BROKEN. */
struct python_sample {
    struct wire_walk native_walk, python_walk;
    const struct wire_native_frame *native;
    const struct wire_python_frame *python;
    const frame_id *native_ids, *python_ids; /* one for each frame */
};

/* Sets `*stack`, an stb_ds array, to the frames of both stacks in their true order, root first,
 * with a marker at each gap. It serves samples with no Python frames too. */
void python_merge(struct python_ring *ring, const struct python_sample *sample,
                  struct profile *profile, frame_id **stack);

#endif
