/* Reads Python frames from another process. All of it needs remote_begin. */
#ifndef PYSHIM_CAPTURE_REMOTE_PYTHON_H
#define PYSHIM_CAPTURE_REMOTE_PYTHON_H

#include "capture/python.h"
#include "capture/remote.h"
#include "signal/python_attribute.h"

struct remote_python {
    const struct python_layout *layout; /* NULL while the process has no known interpreter */
    struct python_process *process;
    struct python_ring *ring;     /* holds the code objects that were read this way */
    struct remote_slot *by_text;  /* stb_ds map from a hash of a definition */
    struct remote_slot *by_place; /* the same from an address, for one reading */
    struct remote_state *states;  /* stb_ds map from a pthread_t: a hint that is checked */
    struct python_chain chain;
    struct wire_walk walk;
    struct wire_python_frame frames[WIRE_PYTHON_MAX];
};

struct remote_python *remote_python_new(struct python_process *process);
void remote_python_free(struct remote_python *python);

/* Starts a reading, and empties `chain`. Returns whether there is an interpreter to read. */
bool remote_python_begin(struct remote_python *python, int memory_fd);

/* Sets `chain` to the frames of the thread whose pthread_t is `self`. False if it is unsound. */
bool remote_python_follow(struct remote_python *python, uint64_t self);

/* Sets `walk` and `frames` from `chain`. */
void remote_python_describe(struct remote_python *python);

/* In UTF-8, to be freed; NULL if `text` has no data. */
char *remote_python_text(struct python_text text);

#endif
