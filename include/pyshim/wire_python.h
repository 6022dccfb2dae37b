/* What the shim tells the reader about the interpreter and its code objects. */
#ifndef PYSHIM_WIRE_PYTHON_H
#define PYSHIM_WIRE_PYTHON_H

#include "pyshim/wire.h"

/* Lives in the process's shared header. */
struct wire_interpreter {
    _Atomic uint32_t version;      /* PY_VERSION_HEX; 0 until one is found. Stored last. */
    uint64_t eval_start, eval_end; /* _PyEval_EvalFrameDefault */
};

#endif
