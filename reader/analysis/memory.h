/* All that is known of memory, for each line of the user's code. */
#ifndef PYSHIM_ANALYSIS_MEMORY_H
#define PYSHIM_ANALYSIS_MEMORY_H

#include "analysis/lines.h"

struct memory_line {
    int64_t peak, leaked, allocated;
    int64_t untouched; /* of `peak`: not resident by the time that the line began to free it */
    int64_t growth;    /* bytes a second, if its holdings keep growing; else 0 */
};

struct memory_lines {
    struct display *display;
    struct memory_line *lines; /* indexed like display->lines, and charged as CHARGE_OWN */
    struct memory_line total;
    int64_t peak_ns;  /* since the first process began */
    int64_t resident; /* the most that any one process had */
};

/* With `is_group`, only of the threads and labels that the analysis has samples of. */
struct memory_lines memory_lines_new(const struct analysis *analysis, bool is_group);
void memory_lines_free(struct memory_lines *memory);

#endif
