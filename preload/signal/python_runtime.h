/* Finds the interpreter, whenever it was loaded, and checks it against its layout. */
#ifndef PYSHIM_SIGNAL_PYTHON_RUNTIME_H
#define PYSHIM_SIGNAL_PYTHON_RUNTIME_H

#include "pyshim/wire_python.h"
#include "python/layout.h"

enum python_finding {
    PYTHON_ABSENT,
    PYTHON_UNKNOWN,  /* there is no layout for it */
    PYTHON_MISMATCH, /* or, for a moment, the loader has not relocated it yet */
    PYTHON_READY,
};

/* Some take no argument, and ignore the register that holds it. */
typedef uintptr_t (*python_accessor)(uintptr_t argument);

struct python_runtime {
    enum python_finding finding;
    uint32_t version; /* as in wire_interpreter */
    struct python_layout layout;
    uintptr_t code_type, bytes_type;
    uintptr_t eval_start, eval_end;
    uintptr_t runtime_start, runtime_end;

    /* The interpreter's own accessors. Each reads a word, with no lock and no need of the GIL. */
    python_accessor is_initialized; /* its result is an int */
    python_accessor first_interpreter, next_interpreter;
    python_accessor first_state, next_state;
    python_accessor own_state;  /* NULL where calling it could allocate */
    python_accessor gil_holder; /* up to 3.11 */
};

/* Fills `*runtime`. If that is ready, tells the reader, and starts to watch code objects. */
void python_runtime_find(struct python_runtime *runtime);

/* Whether the last search, by any thread, met an interpreter. */
bool python_runtime_was_seen(void);

#endif
