/* Puts a sample's Python and native frames in their true order. A pure function of its input. */
#ifndef PYSHIM_ANALYSIS_INTERLEAVE_H
#define PYSHIM_ANALYSIS_INTERLEAVE_H

#include "pyshim/wire_python.h"

struct interleave_range {
    uint64_t start, end;
};

struct interleave_input {
    struct wire_walk native_walk, python_walk; /* at most WIRE_PYTHON_MAX Python frames */
    const struct wire_native_frame *native;
    const struct wire_python_frame *python;
    bool has_anchors;
    struct interleave_range eval, eval_cold; /* the evaluation loop's code */
};

enum interleave_kind {
    INTERLEAVE_NATIVE,
    INTERLEAVE_PYTHON,
    INTERLEAVE_NATIVE_CUT,
    INTERLEAVE_PYTHON_CUT,
    INTERLEAVE_OMITTED,
    INTERLEAVE_UNSURE,
};

/* The frames of one stack from index `end - 1` down to `start`, or a marker. */
struct interleave_span {
    enum interleave_kind kind;
    uint16_t start, end;
};

#define INTERLEAVE_SPANS_MAX (2 * WIRE_PYTHON_MAX + 8)

/* Fills `spans`, root first, and returns their count. Every frame is in exactly one. */
size_t interleave(const struct interleave_input *input, struct interleave_span *spans);

#endif
