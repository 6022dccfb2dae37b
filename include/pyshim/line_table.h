/* Steps through CPython's three formats of line table. It reads nothing outside the table. */
#ifndef PYSHIM_LINE_TABLE_H
#define PYSHIM_LINE_TABLE_H

#include <stdbool.h>
#include <stdint.h>

#include "pyshim/wire_python.h"

/* Start with `offset` at 0 and `next_line` at the code's first line. After a step, `line` holds for
 * the bytecode from the previous `offset` up to this one. Bytecode without a line of its own keeps
 * the one before it. */
struct line_cursor {
    const unsigned char *at, *end;
    uint32_t offset; /* in bytes */
    uint32_t line;
    uint32_t next_line; /* the base of the next step */
};

/* Up to 3.9 a pair moves the line after its range, and the last line has no end. */
static inline bool line_step_lnotab(struct line_cursor *cursor)
{
    cursor->line = cursor->next_line;
    if (cursor->end - cursor->at < 2) {
        bool is_last = cursor->offset != UINT32_MAX;
        cursor->offset = UINT32_MAX;
        return is_last;
    }
    cursor->offset += cursor->at[0];
    cursor->next_line += (uint32_t)(int8_t)cursor->at[1];
    cursor->at += 2;
    return true;
}

/* In 3.10 a pair moves the line before its range. */
static inline bool line_step_pairs(struct line_cursor *cursor)
{
    if (cursor->end - cursor->at < 2)
        return false;
    cursor->offset += cursor->at[0];
    if ((int8_t)cursor->at[1] != INT8_MIN)
        cursor->next_line += (uint32_t)(int8_t)cursor->at[1];
    cursor->line = cursor->next_line;
    cursor->at += 2;
    return true;
}

/* From 3.11 on only an entry's first byte has the top bit. It holds a kind and a length. */
static inline bool line_step_locations(struct line_cursor *cursor)
{
    enum {
        FIRST_SHORT_STEP = 10,
        FIRST_VARINT_STEP = 13,
        NO_LINE = 15,
    };
    if (cursor->at == cursor->end)
        return false;
    unsigned head = *cursor->at++;
    unsigned kind = head >> 3 & 15;
    cursor->offset += 2 * ((head & 7) + 1);
    if (kind >= FIRST_VARINT_STEP && kind != NO_LINE) {
        uint32_t step = 0;
        unsigned group = 64;
        for (unsigned shift = 0; group & 64 && shift < 32 && cursor->at != cursor->end;
             shift += 6) {
            group = *cursor->at++;
            step |= (group & 63) << shift;
        }
        cursor->next_line += step & 1 ? -(step >> 1) : step >> 1;
    } else if (kind >= FIRST_SHORT_STEP && kind != NO_LINE) {
        cursor->next_line += kind - FIRST_SHORT_STEP;
    }
    cursor->line = cursor->next_line;
    while (cursor->at != cursor->end && !(*cursor->at & 128))
        cursor->at++;
    return true;
}

/* False at the end. */
static inline bool line_step(struct line_cursor *cursor, unsigned minor)
{
    if (minor >= 11)
        return line_step_locations(cursor);
    return minor == 10 ? line_step_pairs(cursor) : line_step_lnotab(cursor);
}

/* One part of a line table, and the instructions that it covers. */
struct line_part {
    struct line_cursor from;
    uint32_t start, end;
};

/* Parts are cut at fixed places, so that each is sent once. */
static inline struct line_part line_part_for(struct line_cursor cursor, unsigned minor,
                                             uint32_t instruction)
{
    struct line_cursor from = cursor;
    while (cursor.end - from.at > WIRE_LINES_MAX) {
        while (cursor.at - from.at < WIRE_LINES_MAX / 2)
            line_step(&cursor, minor);
        if (cursor.offset > 2 * instruction) {
            from.end = cursor.at;
            return (struct line_part){from, (from.offset + 1) / 2, (cursor.offset + 1) / 2};
        }
        from = cursor;
    }
    return (struct line_part){from, (from.offset + 1) / 2, UINT32_MAX};
}

#endif
