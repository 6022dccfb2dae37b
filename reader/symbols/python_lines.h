/* A code object's line table, decoded for look-ups. */
#ifndef PYSHIM_SYMBOLS_PYTHON_LINES_H
#define PYSHIM_SYMBOLS_PYTHON_LINES_H

#include <stddef.h>

#include "profile/profile.h"
#include "pyshim/line_table.h"

/* Consecutive bytecode of one line. */
struct python_range {
    uint32_t end;   /* in bytes */
    uint32_t line;  /* 0 if unknown */
    frame_id frame; /* for the caller's use; starts as 0 */
};

/* An stb_ds array, in order, whose last range has no end. What the compiler puts before the first
 * statement gets `first_line`. */
struct python_range *python_lines_decode(struct line_cursor cursor, unsigned minor,
                                         uint32_t first_line);

/* The range of an instruction. WIRE_NO_INSTRUCTION gives one whose line is unknown. */
struct python_range *python_lines_find(struct python_range *ranges, uint32_t instruction);

#endif
