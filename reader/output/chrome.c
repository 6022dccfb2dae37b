/* Chrome's trace events: each thread's samples as nested slices of time. Jansson encodes all
 * text; the events are streamed, since there can be many millions. */
#include <inttypes.h>

#include "base/progress.h"
#include "output/format.h"
#include "output/tracks.h"

/* Samples never meet exactly, and kernel time arrives a tick late. A shorter gap than this is
 * closed, so that one call is one slice; every sample keeps its length. */
enum {
    MAX_GAP_NS = 10 * 1000 * 1000
};

/* Above every real pid and tid. */
enum {
    FIRST_SPARE_ID = 1 << 22
};

struct slice {
    uint32_t function;
    int64_t start_us, end_us;
};

struct trace {
    const struct analysis *analysis;
    FILE *out;
    int64_t origin_ns;
    char **function_fields; /* by display function, once encoded */
    int32_t *pids, *tids;   /* by process and thread, once it has been named */
    bool *pids_taken, *tids_taken;
    const char *separator;
};

static void start_event(struct trace *trace)
{
    fputs(trace->separator, trace->out);
    trace->separator = ",\n";
}

static void write_event(struct trace *trace, json_t *event)
{
    start_event(trace);
    json_dumpf(event, trace->out, JSON_COMPACT);
    json_decref(event);
}

/* The real number, unless an exec, a reused id or another host has brought it before. */
static int32_t claim_id(bool *taken, int32_t real, uint32_t id)
{
    if (real <= 0 || real >= FIRST_SPARE_ID || taken[real])
        return (int32_t)(FIRST_SPARE_ID + id);
    taken[real] = true;
    return real;
}

static void name_thread(struct trace *trace, thread_id thread)
{
    const struct profile *profile = trace->analysis->profile;
    process_id process = profile->threads[thread].process;
    if (trace->pids[process] == 0) {
        trace->pids[process] =
            claim_id(trace->pids_taken, profile->processes[process].pid, process);
        write_event(trace, json_pack("{ss ss si s{so}}", "ph", "M", "name", "process_name", "pid",
                                     trace->pids[process], "args", "name",
                                     tracks_process_name(profile, process)));
    }
    if (trace->tids[thread] == 0) {
        trace->tids[thread] = claim_id(trace->tids_taken, profile->threads[thread].tid, thread);
        write_event(trace, json_pack("{ss ss si si s{so}}", "ph", "M", "name", "thread_name", "pid",
                                     trace->pids[process], "tid", trace->tids[thread], "args",
                                     "name", tracks_thread_name(profile, thread)));
    }
}

static const char *function_fields(struct trace *trace, uint32_t id)
{
    if (trace->function_fields[id] != NULL)
        return trace->function_fields[id];
    const struct display_function *function = &trace->analysis->display->functions[id];
    /* The file goes among the categories: speedscope would make arguments a part of the name. */
    const char *file = *function->file != '\0' ? function->short_file : function->module;
    char *category = concat(display_kind_name(function), *file != '\0' ? "," : "", file, NULL);
    json_t *fields =
        json_pack("{so so}", "name", json_of_text(function->name), "cat", json_of_text(category));
    free(category);
    trace->function_fields[id] = json_dumps(fields, JSON_COMPACT | JSON_EMBED);
    json_decref(fields);
    return trace->function_fields[id];
}

/* An stb_ds array with each slice before those inside it, as readers need for equal lengths. */
static struct slice *lay_out(const struct trace *trace, const struct track *track)
{
    const struct display_function *functions = trace->analysis->display->functions;
    struct slice *slices = NULL;
    size_t *open = NULL;
    uint32_t *stack = NULL;
    int64_t now_ns = 0;
    for (size_t i = 0; i < arrlenu(track->samples); i++) {
        const struct sample *sample = track->samples[i].sample;
        int64_t start_ns = track->samples[i].end_ns - sample->value - trace->origin_ns;
        tracks_stack(trace->analysis->display, sample->node, &stack);
        size_t shared = 0;
        if (i == 0 || start_ns - now_ns > MAX_GAP_NS)
            now_ns = start_ns;
        else
            while (shared < arrlenu(open) && shared < arrlenu(stack) &&
                   slices[open[shared]].function == stack[shared])
                shared++;
        /* speedscope takes an end and a start with one name and one time for an empty slice, and
         * then nests all that follows wrongly. A microsecond between them prevents that. */
        int64_t start_us = now_ns / 1000;
        for (size_t depth = shared; depth < arrlenu(open) && shared < arrlenu(stack); depth++)
            if (slices[open[depth]].end_us == start_us &&
                strcmp(functions[slices[open[depth]].function].name,
                       functions[stack[shared]].name) == 0)
                start_us++;
        arrsetlen(open, shared);
        while (arrlenu(open) < arrlenu(stack)) {
            struct slice slice = {.function = stack[arrlenu(open)], .start_us = start_us};
            arrput(open, arrlenu(slices));
            arrput(slices, slice);
        }
        now_ns += sample->value;
        for (size_t depth = 0; depth < arrlenu(open); depth++)
            slices[open[depth]].end_us = now_ns / 1000;
    }
    arrfree(open);
    arrfree(stack);
    return slices;
}

static void write_track(struct trace *trace, const struct track *track)
{
    name_thread(trace, track->thread);
    int32_t pid = trace->pids[trace->analysis->profile->threads[track->thread].process];
    struct slice *slices = lay_out(trace, track);
    for (size_t i = 0; i < arrlenu(slices); i++) {
        if (slices[i].end_us <= slices[i].start_us)
            continue;
        start_event(trace);
        fprintf(trace->out,
                "{\"ph\":\"X\",\"pid\":%d,\"tid\":%d,\"ts\":%" PRId64 ",\"dur\":%" PRId64 ",%s}",
                pid, trace->tids[track->thread], slices[i].start_us,
                slices[i].end_us - slices[i].start_us, function_fields(trace, slices[i].function));
        if (i % 4096 == 0)
            progress_show("writing", i, arrlenu(slices));
    }
    arrfree(slices);
}

/* Bytes have no length in time, so each sample is an instant that carries its stack. */
static void write_instants(struct trace *trace, const struct track *track)
{
    const struct display *display = trace->analysis->display;
    name_thread(trace, track->thread);
    int32_t pid = trace->pids[trace->analysis->profile->threads[track->thread].process];
    for (size_t i = 0; i < arrlenu(track->samples); i++) {
        const struct sample *sample = track->samples[i].sample;
        json_t *stack = json_array();
        for (uint32_t node = sample->node; node != 0; node = display->nodes[node].parent) {
            char *label = display_line_label(display, display->nodes[node].line);
            json_array_append_new(stack, json_of_text(label));
            free(label);
        }
        write_event(
            trace, json_pack("{ss ss si si sI so ss s{sI so}}", "ph", "i", "s", "t", "pid", pid,
                             "tid", trace->tids[track->thread], "ts",
                             (json_int_t)((track->samples[i].end_ns - trace->origin_ns) / 1000),
                             "name", json_of_text(display_function_at(display, sample->node)->name),
                             "cat", trace->analysis->query.metric->name, "args", "bytes",
                             (json_int_t)sample->value, "stack", stack));
    }
}

/* The total of all selected processes, under process 0. */
static void write_counter(struct trace *trace, enum event_kind kind, const char *name)
{
    const struct filter *filter = &trace->analysis->query.filter;
    struct step_in_total *steps = selection_steps(trace->analysis->profile, filter, kind);
    uint64_t total = 0;
    for (size_t i = 0; i < arrlenu(steps); i++) {
        total += (uint64_t)steps[i].bytes;
        bool settled = i + 1 == arrlenu(steps) || steps[i + 1].time_ns > steps[i].time_ns;
        if (settled && steps[i].time_ns >= trace->origin_ns &&
            (filter->until_ns == 0 || steps[i].time_ns <= filter->until_ns))
            write_event(trace,
                        json_pack("{ss ss si sI s{sI}}", "ph", "C", "name", name, "pid", 0, "ts",
                                  (json_int_t)((steps[i].time_ns - trace->origin_ns) / 1000),
                                  "args", "bytes", (json_int_t)total));
    }
    arrfree(steps);
}

static void write_mark(struct trace *trace, const struct event *event)
{
    const struct profile *profile = trace->analysis->profile;
    name_thread(trace, event->thread);
    write_event(trace, json_pack("{ss ss si si sI so}", "ph", "i", "s", "p", "pid",
                                 trace->pids[profile->threads[event->thread].process], "tid",
                                 trace->tids[event->thread], "ts",
                                 (json_int_t)((event->time_ns - trace->origin_ns) / 1000), "name",
                                 tracks_mark_text(profile, event)));
}

static bool write_chrome(const struct analysis *analysis, FILE *out, struct error *error)
{
    const struct profile *profile = analysis->profile;
    (void)error;
    bool is_time = analysis->query.metric->unit == UNIT_NS;
    struct trace trace = {
        .analysis = analysis,
        .out = out,
        .function_fields = xcalloc(arrlenu(analysis->display->functions), sizeof(char *)),
        .pids = xcalloc(arrlenu(profile->processes), sizeof(int32_t)),
        .tids = xcalloc(arrlenu(profile->threads), sizeof(int32_t)),
        .pids_taken = xcalloc(FIRST_SPARE_ID, sizeof(bool)),
        .tids_taken = xcalloc(FIRST_SPARE_ID, sizeof(bool)),
        .separator = "\n",
    };
    int64_t end_ns = 0;
    tracks_span(analysis, &trace.origin_ns, &end_ns);
    const struct event **marks = tracks_marks(analysis);
    for (size_t i = 0; i < arrlenu(marks); i++)
        trace.origin_ns = marks[i]->time_ns < trace.origin_ns ? marks[i]->time_ns : trace.origin_ns;

    fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[", out);
    struct track *tracks = tracks_new(analysis);
    for (size_t i = 0; i < arrlenu(tracks); i++)
        (is_time ? write_track : write_instants)(&trace, &tracks[i]);
    write_counter(&trace, EVENT_HELD, "heap");
    write_counter(&trace, EVENT_RESIDENT, "resident");
    for (size_t i = 0; i < arrlenu(marks); i++)
        write_mark(&trace, marks[i]);
    fputs("\n]}\n", out);

    tracks_free(tracks);
    arrfree(marks);
    for (size_t i = 0; i < arrlenu(analysis->display->functions); i++)
        free(trace.function_fields[i]);
    free(trace.function_fields);
    free(trace.pids);
    free(trace.tids);
    free(trace.pids_taken);
    free(trace.tids_taken);
    return true;
}

static const struct format chrome_format = {
    .name = "chrome",
    .summary = "a trace of each thread over time, for Perfetto",
    .suffixes = {".trace.json"},
    .write = write_chrome,
};
REGISTRY_ADD(format, chrome_format);
