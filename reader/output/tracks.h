/* What the exports share: samples laid out by thread and time, stacks as lists, and names. */
#ifndef PYSHIM_OUTPUT_TRACKS_H
#define PYSHIM_OUTPUT_TRACKS_H

#include "analysis/analysis.h"
#include "base/containers.h"
#include "base/json.h"

struct timed_sample {
    int64_t end_ns; /* within the filter's range */
    const struct sample *sample;
};

struct track {
    thread_id thread;
    int64_t total;
    struct timed_sample *samples; /* stb_ds array, in the order of time */
};

/* An stb_ds array of the threads that have samples, the heaviest first. */
struct track *tracks_new(const struct analysis *analysis);
void tracks_free(struct track *tracks);

/* From the start of the first sample to the end of the last; both 0 without samples. */
void tracks_span(const struct analysis *analysis, int64_t *start_ns, int64_t *end_ns);

/* Sets the stb_ds array `*functions` to the display functions of a node's stack, root first. */
void tracks_stack(const struct display *display, uint32_t node, uint32_t **functions);

/* An stb_ds array of the marks in the filter's range and processes. */
const struct event **tracks_marks(const struct analysis *analysis);

/* JSON strings. */
json_t *tracks_mark_text(const struct profile *profile, const struct event *mark);
json_t *tracks_thread_name(const struct profile *profile, thread_id thread);
json_t *tracks_process_name(const struct profile *profile, process_id process);

#endif
