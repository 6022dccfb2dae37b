/* pprof's gzipped protocol buffer. Concatenated messages merge into one, so each sample, location
 * and function is packed as a Profile of its own and the whole is never in memory. */
#include <zlib.h>

#include "base/progress.h"
#include "base/string_table.h"
#include "output/format.h"
#include "output/tracks.h"
#include "pprof.pb-c.h"

enum {
    GZIP_WINDOW_BITS = MAX_WBITS + 16,
    MEMORY_LEVEL = 8
};

/* The names that pprof's servers know. */
static const char *const sample_types[METRIC_COUNT] = {
    [METRIC_CPU] = "cpu",
    [METRIC_WALL] = "wall",
    [METRIC_GIL_WAIT] = "gil_wait",
    [METRIC_LOCK_WAIT] = "lock_wait",
    [METRIC_ALLOCATED] = "alloc_space",
    [METRIC_PEAK] = "peak_space",
    [METRIC_LEAKED] = "inuse_space",
    [METRIC_AWAIT] = "await",
};

struct pprof {
    const struct analysis *analysis;
    FILE *out;
    z_stream zlib;
    struct string_table strings;
    uint8_t *packed;
    uint64_t *locations;
};

/* The samples that have one stack and one set of labels. */
struct group {
    uint32_t node;
    label_id labels;
    int64_t count, value;
};

static void compress_bytes(struct pprof *pprof, uint8_t *bytes, size_t size, int flush)
{
    uint8_t block[16 * 1024];
    pprof->zlib.next_in = bytes;
    pprof->zlib.avail_in = (uInt)size;
    do {
        pprof->zlib.next_out = block;
        pprof->zlib.avail_out = sizeof block;
        deflate(&pprof->zlib, flush);
        fwrite(block, 1, sizeof block - pprof->zlib.avail_out, pprof->out);
    } while (pprof->zlib.avail_out == 0);
}

static void write_part(struct pprof *pprof, const Pprof__Profile *part)
{
    size_t size = pprof__profile__get_packed_size(part);
    arrsetlen(pprof->packed, size);
    pprof__profile__pack(part, pprof->packed);
    compress_bytes(pprof, pprof->packed, size, Z_NO_FLUSH);
}

static int64_t intern(struct pprof *pprof, const char *text)
{
    return string_table_add(&pprof->strings, text);
}

static int64_t intern_id(struct pprof *pprof, string_id text)
{
    return intern(pprof, pprof->analysis->profile->strings[text]);
}

static bool counts_samples(const struct analysis *analysis)
{
    return analysis->query.metric == &metrics[METRIC_CPU];
}

static void write_head(struct pprof *pprof)
{
    const struct profile *profile = pprof->analysis->profile;
    const struct metric *metric = pprof->analysis->query.metric;
    Pprof__ValueType count = PPROF__VALUE_TYPE__INIT, value = PPROF__VALUE_TYPE__INIT;
    count.type = intern(pprof, "samples");
    count.unit = intern(pprof, "count");
    value.type = intern(pprof, sample_types[metric - metrics]);
    value.unit = intern(pprof, metric->unit == UNIT_NS ? "nanoseconds" : "bytes");
    Pprof__ValueType *types[] = {&count, &value};

    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.n_sample_type = counts_samples(pprof->analysis) ? 2 : 1;
    part.sample_type = types + 2 - part.n_sample_type;
    part.period_type = &value;
    if (counts_samples(pprof->analysis) && arrlenu(profile->processes) > 1)
        part.period = (int64_t)profile->processes[1].period_ns;
    tracks_span(pprof->analysis, &part.time_nanos, &part.duration_nanos);
    const struct filter *filter = &pprof->analysis->query.filter;
    if (filter->since_ns != 0 && filter->until_ns != 0) {
        part.time_nanos = filter->since_ns;
        part.duration_nanos = filter->until_ns;
    }
    part.duration_nanos -= part.time_nanos;
    for (size_t i = 0; i < arrlenu(profile->notes); i++)
        arrput(part.comment, intern_id(pprof, profile->notes[i]));
    part.n_comment = arrlenu(part.comment);
    write_part(pprof, &part);
    arrfree(part.comment);
}

/* The flags keep pprof from naming the frames again. */
static void write_mapping(struct pprof *pprof, module_id module)
{
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = module;
    mapping.filename = intern_id(pprof, pprof->analysis->profile->modules[module].path);
    mapping.build_id = intern_id(pprof, pprof->analysis->profile->modules[module].build_id);
    mapping.has_functions = mapping.has_filenames = true;
    mapping.has_line_numbers = mapping.has_inline_frames = true;
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.mapping = &(Pprof__Mapping *){&mapping};
    part.n_mapping = 1;
    write_part(pprof, &part);
}

/* pprof takes the first mapping for the program. */
static void write_mappings(struct pprof *pprof)
{
    const struct module *modules = pprof->analysis->profile->modules;
    for (int programs = 1; programs >= 0; programs--)
        for (module_id id = 1; id < arrlenu(modules); id++)
            if (((modules[id].flags & MODULE_PROGRAM) != 0) == programs)
                write_mapping(pprof, id);
}

/* A location has a function of its own, since that is where pprof keeps a line's file. It has no
 * system name: given one, pprof would take "<module>" for a template's arguments and drop it. */
static void write_location(struct pprof *pprof, uint32_t id)
{
    const struct display *display = pprof->analysis->display;
    const struct display_line *shown = &display->lines[id];
    const struct display_function *owner = &display->functions[shown->function];
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.id = id;
    function.name = intern(pprof, owner->name);
    function.filename = intern(pprof, shown->file);
    function.start_line = owner->first_line;
    Pprof__Line line = PPROF__LINE__INIT;
    line.function_id = id;
    line.line = shown->line;
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = id;
    location.mapping_id = owner->source_module;
    location.line = &(Pprof__Line *){&line};
    location.n_line = 1;

    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.function = &(Pprof__Function *){&function};
    part.location = &(Pprof__Location *){&location};
    part.n_function = part.n_location = 1;
    write_part(pprof, &part);
}

/* One for each key: the innermost. */
static Pprof__Label *make_labels(struct pprof *pprof, label_id labels)
{
    const struct profile *profile = pprof->analysis->profile;
    Pprof__Label *all = NULL;
    for (label_id id = labels; id != 0; id = profile->labels[id].parent) {
        Pprof__Label label = PPROF__LABEL__INIT;
        label.key = intern_id(pprof, profile->labels[id].key);
        label.str = intern_id(pprof, profile->labels[id].value);
        size_t same = 0;
        while (same < arrlenu(all) && all[same].key != label.key)
            same++;
        if (same == arrlenu(all))
            arrput(all, label);
    }
    return all;
}

static void write_sample(struct pprof *pprof, const struct group *group)
{
    const struct display *display = pprof->analysis->display;
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    for (uint32_t node = group->node; node != 0; node = display->nodes[node].parent) {
        arrsetlen(pprof->locations, sample.n_location_id + 1);
        pprof->locations[sample.n_location_id++] = display->nodes[node].line;
    }
    sample.location_id = pprof->locations;
    int64_t values[] = {group->count, group->value};
    sample.n_value = counts_samples(pprof->analysis) ? 2 : 1;
    sample.value = values + 2 - sample.n_value;
    Pprof__Label *labels = make_labels(pprof, group->labels);
    for (; sample.n_label < arrlenu(labels); sample.n_label++)
        arrput(sample.label, &labels[sample.n_label]);

    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.sample = &(Pprof__Sample *){&sample};
    part.n_sample = 1;
    write_part(pprof, &part);
    arrfree(sample.label);
    arrfree(labels);
}

static void write_samples(struct pprof *pprof)
{
    const struct analysis *analysis = pprof->analysis;
    struct index index = {0};
    struct group *groups = NULL;
    arrput(groups, (struct group){0});
    for (size_t i = 0; i < arrlenu(analysis->samples); i++) {
        const struct sample *sample = &analysis->samples[i];
        struct group group = {sample->node, analysis->profile->events[sample->event].labels, 0, 0};
        /* A server would give its scraper a new value for each request. */
        if (profile_label_is_unnamed_task(analysis->profile, group.labels))
            group.labels = analysis->profile->labels[group.labels].parent;
        uint32_t id = INDEX_INTERN(&index, groups, group, offsetof(struct group, count));
        groups[id].count++;
        groups[id].value += sample->value;
    }
    for (size_t id = 1; id < arrlenu(groups); id++) {
        write_sample(pprof, &groups[id]);
        progress_show("writing", id, arrlenu(groups));
    }
    index_free(&index);
    arrfree(groups);
}

static bool write_pprof(const struct analysis *analysis, FILE *out, struct error *error)
{
    struct pprof pprof = {.analysis = analysis, .out = out};
    if (deflateInit2(&pprof.zlib, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return error_set(error, "cannot start compressing: out of memory");
    write_head(&pprof);
    write_mappings(&pprof);
    for (uint32_t line = 1; line < arrlenu(analysis->display->lines); line++)
        if (analysis->costs.lines[line].total > 0)
            write_location(&pprof, line);
    write_samples(&pprof);

    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.string_table = pprof.strings.texts;
    part.n_string_table = arrlenu(pprof.strings.texts);
    write_part(&pprof, &part);
    compress_bytes(&pprof, NULL, 0, Z_FINISH);
    deflateEnd(&pprof.zlib);
    string_table_free(&pprof.strings);
    arrfree(pprof.packed);
    arrfree(pprof.locations);
    return true;
}

static const struct format pprof_format = {
    .name = "pprof",
    .summary = "for go tool pprof and continuous-profiling servers",
    .suffixes = {".pb.gz", ".pprof"},
    .binary = true,
    .write = write_pprof,
};
REGISTRY_ADD(format, pprof_format);
