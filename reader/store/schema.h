/* The tables of a profile as the file holds them. Writer and reader both follow this one list.
 * The order of tables and of columns is part of the format: add only at the end. */
#ifndef PYSHIM_STORE_SCHEMA_H
#define PYSHIM_STORE_SCHEMA_H

#include "profile/profile.h"

enum table {
    TABLE_STRINGS,
    TABLE_MODULES,
    TABLE_SOURCES,
    TABLE_FUNCTIONS,
    TABLE_PLACES,
    TABLE_FRAMES,
    TABLE_STACKS,
    TABLE_LABELS,
    TABLE_PROCESSES,
    TABLE_THREADS,
    TABLE_NOTES,
    TABLE_EVENTS,
    TABLE_NAMES, /* the places of frames that were written without one, under the frames' ids */
    TABLE_COUNT,
};

enum {
    SCHEMA_SECTION_ROWS = 4096
}; /* at most */

enum column_coding {
    CODING_UNSIGNED,
    CODING_SIGNED,
    CODING_ID,     /* of a row of `target` */
    CODING_PARENT, /* an earlier row of the same table, by its distance; 0 for none */
    CODING_TIME,   /* signed microseconds since the row before */
    CODING_LENGTH, /* of a string, whose bytes follow the columns */
};

struct column {
    enum column_coding coding;
    enum table target;
    size_t offset, size; /* of its field in the row */
};

struct schema {
    size_t array_offset; /* in struct profile */
    size_t row_size;
    const struct column *columns;
    size_t column_count;
};

extern const struct schema schemas[TABLE_COUNT];

/* Notes and events have no ids, and no entry 0. */
static inline bool schema_has_ids(enum table table)
{
    return table != TABLE_NOTES && table != TABLE_EVENTS;
}

/* The stb_ds array of a table. */
const char *schema_rows(const struct profile *profile, enum table table);

/* A field's value, with its sign extended if it has one. */
uint64_t schema_get(const struct column *column, const void *row);
void schema_set(const struct column *column, void *row, uint64_t value);

#endif
