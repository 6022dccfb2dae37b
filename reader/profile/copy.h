/* Carries entries over from one epoch of a profile to the next. */
#ifndef PYSHIM_PROFILE_COPY_H
#define PYSHIM_PROFILE_COPY_H

#include "profile/profile.h"

struct copier {
    struct profile *from, *to;
    stack_id *stacks; /* the copy of each, or 0 */
    frame_id *frames;
    uint32_t *path; /* stb_ds array, for scratch */
};

/* As profile_clear, but the old entries can be copied until copier_end. */
struct copier copier_clear(struct profile *profile);
void copier_end(struct copier *copier);

stack_id copier_stack(struct copier *copier, stack_id stack);
label_id copier_labels(struct copier *copier, label_id labels);

/* `process` is the thread's, in the new epoch. */
thread_id copier_thread(struct copier *copier, thread_id thread, process_id process);

#endif
