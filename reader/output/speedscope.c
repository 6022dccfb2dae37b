/* speedscope's own JSON: a sampled profile for each thread, over one list of functions. */
#include "base/version.h"
#include "output/format.h"
#include "output/tracks.h"

/* The format spells out each sample's stack. With more samples than this, a thread's equal stacks
 * are merged: that gives up the order of time for a file that a browser can still open. */
enum {
    MAX_ORDERED_SAMPLES = 250 * 1000
};

struct speedscope {
    const struct analysis *analysis;
    json_t *frames;
    json_t *frame_numbers; /* an array: by display function, its index in `frames` */
    json_t **stacks;       /* by node, once made */
    json_t **weights;      /* by node: its last weight in the thread being written */
    uint32_t *functions;
};

static void add_frames(struct speedscope *speedscope)
{
    const struct analysis *analysis = speedscope->analysis;
    for (size_t i = 0; i < arrlenu(analysis->display->functions); i++) {
        const struct display_function *function = &analysis->display->functions[i];
        json_array_append_new(speedscope->frame_numbers,
                              json_integer((json_int_t)json_array_size(speedscope->frames)));
        if (i == 0 || analysis->costs.functions[i].total == 0)
            continue;
        json_t *frame = json_pack("{so}", "name", json_of_text(function->name));
        const char *file = *function->file != '\0' ? function->file : function->module;
        if (*file != '\0')
            json_object_set_new(frame, "file", json_of_text(file));
        if (function->first_line != 0)
            json_object_set_new(frame, "line", json_integer(function->first_line));
        json_array_append_new(speedscope->frames, frame);
    }
}

static json_t *stack_of(struct speedscope *speedscope, uint32_t node)
{
    if (speedscope->stacks[node] != NULL)
        return speedscope->stacks[node];
    json_t *stack = json_array();
    tracks_stack(speedscope->analysis->display, node, &speedscope->functions);
    for (size_t i = 0; i < arrlenu(speedscope->functions); i++)
        json_array_append(stack,
                          json_array_get(speedscope->frame_numbers, speedscope->functions[i]));
    speedscope->stacks[node] = stack;
    return stack;
}

static json_t *make_profile(struct speedscope *speedscope, const struct track *track)
{
    const struct analysis *analysis = speedscope->analysis;
    bool is_time = analysis->query.metric->unit == UNIT_NS;
    bool merges = !is_time || arrlenu(analysis->samples) > MAX_ORDERED_SAMPLES;
    json_t *stacks = json_array(), *weights = json_array();
    for (size_t i = 0; i < arrlenu(track->samples); i++) {
        const struct sample *sample = track->samples[i].sample;
        json_t **weight = &speedscope->weights[sample->node];
        if (*weight == NULL || !(merges || track->samples[i - 1].sample->node == sample->node)) {
            *weight = json_integer(0);
            json_array_append_new(weights, *weight);
            json_array_append(stacks, stack_of(speedscope, sample->node));
        }
        json_integer_set(*weight, json_integer_value(*weight) + sample->value);
    }
    for (size_t i = 0; i < arrlenu(track->samples); i++)
        speedscope->weights[track->samples[i].sample->node] = NULL;

    const struct profile *profile = analysis->profile;
    json_t *thread = tracks_thread_name(profile, track->thread);
    json_t *process = tracks_process_name(profile, profile->threads[track->thread].process);
    json_t *result = json_pack("{ss ss+++ ss si sI so so}", "type", "sampled", "name",
                               json_string_value(thread), " of ", json_string_value(process),
                               merges && is_time ? ", not in time order" : "", "unit",
                               is_time ? "nanoseconds" : "bytes", "startValue", 0, "endValue",
                               (json_int_t)track->total, "samples", stacks, "weights", weights);
    json_decref(thread);
    json_decref(process);
    return result;
}

static bool write_speedscope(const struct analysis *analysis, FILE *out, struct error *error)
{
    (void)error;
    size_t node_count = arrlenu(analysis->display->nodes);
    struct speedscope speedscope = {
        .analysis = analysis,
        .frames = json_array(),
        .frame_numbers = json_array(),
        .stacks = xcalloc(node_count, sizeof(json_t *)),
        .weights = xcalloc(node_count, sizeof(json_t *)),
    };
    add_frames(&speedscope);
    struct track *tracks = tracks_new(analysis);
    json_t *profiles = json_array();
    for (size_t i = 0; i < arrlenu(tracks); i++)
        json_array_append_new(profiles, make_profile(&speedscope, &tracks[i]));
    if (tracks == NULL) /* speedscope refuses a file without a profile */
        json_array_append_new(profiles, make_profile(&speedscope, &(struct track){0}));
    json_t *file = json_pack(
        "{ss ss ss si s{so} so}", "$schema", "https://www.speedscope.app/file-format-schema.json",
        "exporter", "pyshim " PYSHIM_VERSION, "name", analysis->query.metric->title,
        "activeProfileIndex", 0, "shared", "frames", speedscope.frames, "profiles", profiles);
    json_dumpf(file, out, JSON_COMPACT);
    fputc('\n', out);

    json_decref(file);
    json_decref(speedscope.frame_numbers);
    for (size_t node = 0; node < node_count; node++)
        json_decref(speedscope.stacks[node]);
    free(speedscope.stacks);
    free(speedscope.weights);
    arrfree(speedscope.functions);
    tracks_free(tracks);
    return true;
}

static const struct format speedscope_format = {
    .name = "speedscope",
    .summary = "for speedscope, with a profile for each thread",
    .suffixes = {".speedscope.json"},
    .write = write_speedscope,
};
REGISTRY_ADD(format, speedscope_format);
