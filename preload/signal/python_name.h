/* Tells the reader what `threading` calls the calling thread. */
#ifndef PYSHIM_SIGNAL_PYTHON_NAME_H
#define PYSHIM_SIGNAL_PYTHON_NAME_H

#include "pyshim/wire.h"

struct python_text;
struct thread;

struct python_naming {
    uint32_t serial; /* of the thread that the rest is about */
    uint32_t samples;
    uint64_t hash; /* of the name last written */
};

/* Writes a wire_name record. False if the ring has no room. Needs the guard. */
bool python_name_write(struct thread *thread, enum wire_type type, struct python_text name,
                       uint32_t number);

/* Now and then writes the name, if it has changed. Needs the guard and a sound chain. */
void python_name_describe(struct thread *thread);

#endif
