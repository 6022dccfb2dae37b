/* Describes each code object to the reader once, and remembers that it has. */
#ifndef PYSHIM_SIGNAL_PYTHON_CODE_H
#define PYSHIM_SIGNAL_PYTHON_CODE_H

#include "signal/python_runtime.h"

/* What the ring has last defined a slot to be. */
struct python_slot {
    uintptr_t code;
    uint32_t deaths;     /* of code objects near that address, when it was defined */
    uint32_t sample;     /* the last that used it */
    uint32_t start, end; /* the instructions that it serves */
};

struct python_codes {
    uint32_t sample; /* advanced by the walk: a slot is never redefined within one */
    struct python_slot slots[WIRE_CODE_SLOTS];
};

enum {
    PYTHON_CODE_UNSOUND = -1, /* no code object, or the instruction is not one of its own */
    PYTHON_CODE_NO_ROOM = -2,
};

/* The slot that stands for `code` at `instruction`, which is defined first if need be, or one of
 * the failures above. Needs the guard. */
int python_code_slot(struct python_codes *codes, const struct python_runtime *runtime,
                     struct ring_writer *ring, uintptr_t code, uint32_t instruction);

/* A new code object often gets the address of a dead one, and nothing cheap tells the two apart
 * on every version. So this makes the interpreter count their deaths, through their type's
 * tp_dealloc. It is the one word of the interpreter that the shim writes. */
void python_code_watch(const struct python_runtime *runtime);

#endif
