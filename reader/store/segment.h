/* Adds the sections of one segment to a profile, turning the segment's ids into the profile's. */
#ifndef PYSHIM_STORE_SEGMENT_H
#define PYSHIM_STORE_SEGMENT_H

#include "store/schema.h"

/* Stands for whatever was defined in a damaged chunk. */
#define MARKER_DAMAGED "[capture damaged]"

struct counters {
    uint64_t values[COUNTER_COUNT];
};

/* All zero at its start. */
struct segment {
    uint32_t *ids[TABLE_COUNT]; /* the profile's id for each of the segment's */
    struct counters *counted;   /* by the segment's process id: what has been added so far */
    uint64_t *numbers;          /* the columns of the section being read */
    uint64_t lost_rows;         /* how many more rows damaged chunks can have held */
    int64_t magnitude;          /* the sum of the events' absolute values */
    bool damaged;
};

/* False if the bytes make no sense; the rows before the fault have been added. */
bool segment_add_sections(struct segment *segment, struct profile *profile, const uint8_t *bytes,
                          size_t size);

/* Lets later chunks refer to what `size` unreadable bytes may have defined. */
void segment_lose(struct segment *segment, uint64_t size);

/* Frees all that it holds, and starts it anew. */
void segment_reset(struct segment *segment);

#endif
