/* What the shim tells the reader about the interpreter and its code objects. */
#ifndef PYSHIM_WIRE_PYTHON_H
#define PYSHIM_WIRE_PYTHON_H

#include "pyshim/wire.h"

/* Lives in the process's shared header. */
struct wire_interpreter {
    /* PY_VERSION_HEX; 0 until one is found. Stored last. Its low 16 bits are 0 if only the minor
     * version is known. */
    _Atomic uint32_t version;
    uint32_t free_threaded;
    uint64_t eval_start, eval_end;       /* _PyEval_EvalFrameDefault */
    uint64_t runtime_start, runtime_end; /* _PyRuntime */
    int64_t image_start_ns; /* since the Unix epoch, and kept by a fork: no code is older */
};

static inline unsigned wire_minor(uint32_t version)
{
    return version >> 16 & 0xff;
}

/* In the flags of a Python wire_walk. On a free-threaded build: the thread is attached. */
#define WIRE_PYTHON_HOLDS_GIL 1
#define WIRE_PYTHON_IN_TASK 2 /* that the last WIRE_TASK_NAME has named */

/* A frame's `instruction` counts 2-byte units from the start of its bytecode, or is this. */
#define WIRE_NO_INSTRUCTION UINT32_MAX

/* One native call of the evaluation loop serves a run of frames. From 3.11 on, the outermost frame
 * of each run has an `anchor`. Before that a run is one frame and has none, and this marks a frame
 * that may have no such call: a suspended generator that passes a throw() on. */
#define WIRE_ANCHOR_SUSPENDED 1
#define WIRE_FIRST_ANCHORED_MINOR 11

/* The characters of a str as CPython stores them. They follow the record's fixed part. */
struct wire_text {
    uint16_t length;
    uint16_t width; /* 1, 2 or 4 bytes */
};

#define WIRE_TEXT_MAX 4096 /* characters */
#define WIRE_CODE_SLOTS 4096
#define WIRE_LINES_MAX (16U * 1024)

/* Defines a slot, until the next record for it. Followed by the name, the file name and the line
 * table. A table above WIRE_LINES_MAX is sent in parts, each in a slot of its own. */
struct wire_code {
    struct ring_record record;
    uint16_t slot;
    uint16_t minor;
    struct wire_text name, file; /* the name is qualified from 3.11 on */
    uint32_t first_line;
    uint32_t lines_size;
    uint32_t lines_offset; /* the decoder's state where the part starts */
    uint32_t lines_line;
    uint64_t eval_start, eval_end; /* with `minor`, they change if a host loads libpython again */
};

/* A thread's, or an asyncio task's. Followed by the name. */
struct wire_name {
    struct ring_record record;
    struct wire_thread thread;
    struct wire_text name;
    uint32_t number; /* of a task that has no name */
};

#endif
