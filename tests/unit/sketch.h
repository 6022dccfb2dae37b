/* Builds profiles from stacks written out as text, root first, with ';' between frames:
 *     f@/app/a.py:3       a Python frame        libx.so!f     a native one
 *     libx.so!            one with no symbol    libx.so!f+g   g inlined into f
 *     [kernel]            a marker
 * The modules "python3" and "host" hold the interpreter. */
#ifndef PYSHIM_TESTS_SKETCH_H
#define PYSHIM_TESTS_SKETCH_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "analysis/analysis.h"
#include "base/containers.h"
#include "output/format.h"

#include <cmocka.h>

#define MS INT64_C(1000000)
#define START_NS INT64_C(1700000000000000000)

static inline frame_id sketch_native(struct profile *profile, const char *path, char *names)
{
    struct module module = {.path = profile_string(profile, path)};
    if (strcmp(path, "python3") == 0 || strcmp(path, "host") == 0)
        module.flags = MODULE_PROGRAM | MODULE_INTERPRETER;
    if (strcmp(path, "libpyshim.so") == 0)
        module.flags = MODULE_SHIM;
    module_id id = profile_module(profile, module);
    frame_id frame = profile_native_frame(profile, id, 16 + 16ULL * profile_string(profile, names));
    place_id place = 0;
    for (char *name; (name = strsep(&names, "+")) && *name;) {
        struct function function = {.name = profile_string(profile, name), .module = id};
        place =
            profile_place(profile, (struct place){.function = profile_function(profile, function),
                                                  .caller = place});
    }
    profile_name_frame(profile, frame, place);
    return frame;
}

static inline frame_id sketch_frame(struct profile *profile, char *text)
{
    if (*text == '[')
        return profile_marker(profile, text);
    bool native = strchr(text, '!');
    char *first = strsep(&text, native ? "!" : "@");
    if (native)
        return sketch_native(profile, first, text);
    string_id file = profile_string(profile, strsep(&text, ":"));
    struct function function = {FUNCTION_PYTHON, profile_string(profile, first), file, 1, 0, 0};
    struct place place = {profile_function(profile, function), file, strtoul(text, &text, 10), 0,
                          0};
    place.text = profile_string(profile, text);
    return profile_place_frame(profile, profile_place(profile, place));
}

static inline stack_id sketch_stack(struct profile *profile, stack_id stack, const char *frames)
{
    char *copy = xstrdup(frames), *rest = copy;
    for (char *frame; (frame = strsep(&rest, ";"));)
        stack = profile_stack(profile, stack, sketch_frame(profile, frame));
    free(copy);
    return stack;
}

/* Thread N of process N has the tid, pid and rank N, and the name "worker-N". */
static inline struct profile *sketch_new(void)
{
    struct profile *profile = profile_new();
    for (int32_t number = 1; number <= 2; number++) {
        process_id process = profile_process(profile, number);
        thread_id thread = profile_thread(profile, process, 1);
        profile->processes[process].pid = profile->processes[process].rank = number;
        profile->processes[process].period_ns = MS;
        profile->threads[thread].tid = number;
        profile->threads[thread].name =
            profile_string(profile, number == 1 ? "worker-1" : "worker-2");
    }
    return profile;
}

/* An event of thread 1, which lasts until the next is added. */
static inline struct event *sketch_event(struct profile *profile, enum event_kind kind,
                                         int64_t time_ms, int64_t value, const char *frames)
{
    struct event event = {.time_ns = START_NS + time_ms * MS,
                          .value = value,
                          .thread = 1,
                          .stack = sketch_stack(profile, 0, frames),
                          .kind = kind};
    arrput(profile->events, event);
    return &arrlast(profile->events);
}

static inline void sketch_samples(struct profile *profile, int count, const char *frames)
{
    for (int i = 0; i < count; i++)
        sketch_event(profile, EVENT_USER, arrlen(profile->events), MS, frames);
}

/* To be freed. */
static inline char *sketch_folded(const struct profile *profile, struct query query)
{
    query.metric = query.metric ? query.metric : &metrics[METRIC_CPU];
    struct analysis *analysis = analysis_new(profile, &query);
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    assert_true(format_find("folded")->write(analysis, out, &(struct error){0}));
    fclose(out);
    analysis_free(analysis);
    return text;
}

static inline void assert_folded(const struct profile *profile, struct query query,
                                 const char *expected)
{
    char *text = sketch_folded(profile, query);
    assert_string_equal(text, expected);
    free(text);
}

#endif
