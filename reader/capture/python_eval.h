/* Finds the part of the evaluation loop that the compiler has moved away as rarely run. */
#ifndef PYSHIM_CAPTURE_PYTHON_EVAL_H
#define PYSHIM_CAPTURE_PYTHON_EVAL_H

#include "analysis/interleave.h"
#include "symbols/binary.h"

/* Needs no symbols. Addresses are the file's own. The range is empty if there is no such part. */
struct interleave_range python_eval_cold(const struct binary *binary, struct interleave_range eval);

#endif
