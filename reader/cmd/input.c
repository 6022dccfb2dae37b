/* Finds and loads the captures of struct input. */
#include "cmd/input.h"

#include <sys/stat.h>
#include <unistd.h>

#include "analysis/pools.h"
#include "base/index.h"
#include "base/moment.h"
#include "base/progress.h"
#include "cmd/command.h"
#include "profile/restated.h"
#include "store/folder.h"
#include "store/reader.h"
#include "symbols/native.h"

/* The files found so far, so that one named twice is counted once. */
struct search {
    struct input *input;
    struct identity {
        uint64_t device, inode;
    } * seen;
    struct index index;
};

static void add_file(struct search *search, const char *path, const struct stat *status)
{
    struct identity identity = {status->st_dev, status->st_ino};
    size_t next = arrlenu(search->seen);
    if (INDEX_INTERN(&search->index, search->seen, identity, sizeof identity) == next)
        arrput(search->input->files, xstrdup(path));
}

static bool add_path(struct search *search, const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return error_set(error, "cannot open the capture %s: %m", path);
    if (!S_ISDIR(status.st_mode)) {
        add_file(search, path, &status);
        return true;
    }
    char **paths = NULL;
    bool listed = folder_list(path, &paths, error);
    for (size_t i = 0; i < arrlenu(paths); i++)
        if (stat(paths[i], &status) == 0 && S_ISREG(status.st_mode))
            add_file(search, paths[i], &status);
    folder_free_paths(paths);
    return listed && (search->input->files || error_set(error, "%s holds no capture", path));
}

/* A recorder goes on adding names after its run, and so perhaps after a shorter one that followed.
 * Among the captures written to lately, the newest is the one whose run ended last. */
static size_t find_newest(char **paths)
{
    int64_t *times_ns;
    int64_t latest_ns = folder_times(paths, &times_ns), newest_end_ns = -1;
    size_t newest = 0;
    for (size_t i = 0; i < arrlenu(paths); i++) {
        struct store_span span;
        if (times_ns[i] < latest_ns - FOLDER_LATE_WRITES_NS)
            continue;
        if (!store_read_span(paths[i], &span, &(struct error){0}) || span.end_ns <= 0)
            span.end_ns = times_ns[i];
        if (span.end_ns > newest_end_ns ||
            (span.end_ns == newest_end_ns && times_ns[i] > times_ns[newest])) {
            newest = i;
            newest_end_ns = span.end_ns;
        }
    }
    free(times_ns);
    return newest;
}

static bool add_newest(struct search *search, struct error *error)
{
    char **paths = NULL;
    bool added =
        folder_list(".", &paths, error) && add_path(search, paths[find_newest(paths)], error);
    folder_free_paths(paths);
    return added;
}

bool input_find(struct input *input, struct error *error)
{
    struct search search = {.input = input};
    arrput(search.seen, (struct identity){0});
    bool found = input->paths || add_newest(&search, error);
    for (size_t i = 0; found && i < arrlenu(input->paths); i++)
        found = add_path(&search, input->paths[i], error);
    arrfree(search.seen);
    index_free(&search.index);
    return found;
}

/* A recorder may drop its oldest window at any moment. */
static bool was_dropped(const struct input *input, const char *path)
{
    return arrlen(input->files) > 1 && access(path, F_OK) != 0;
}

static bool set_range(struct input *input, struct store_span whole, struct error *error)
{
    struct filter *filter = &input->query.filter;
    if (input->since)
        moment_parse(input->since, whole.start_ns, whole.end_ns, &filter->since_ns);
    if (input->until)
        moment_parse(input->until, whole.start_ns, whole.end_ns, &filter->until_ns);
    if (input->since && input->until && filter->since_ns > filter->until_ns)
        return error_set(error, "--since %s is later than --until %s", input->since, input->until);
    if (input->since && filter->since_ns == whole.start_ns)
        filter->since_ns = 0; /* the first sample's time lies before its moment */
    return true;
}

static bool read_spans(struct input *input, struct store_span *spans, struct error *error)
{
    struct store_span whole = {0};
    for (size_t i = 0; i < arrlenu(input->files); i++) {
        if (!store_read_span(input->files[i], &spans[i], error) &&
            !was_dropped(input, input->files[i]))
            return false;
        if (spans[i].start_ns && (!whole.start_ns || spans[i].start_ns < whole.start_ns))
            whole.start_ns = spans[i].start_ns;
        if (spans[i].end_ns > whole.end_ns)
            whole.end_ns = spans[i].end_ns;
    }
    return set_range(input, whole, error);
}

/* What is held in the range may have been allocated before it. An event is stamped with its end,
 * so one in a later window may reach back a little. */
static bool is_needed(const struct input *input, struct store_span span)
{
    const struct filter *filter = &input->query.filter;
    if (arrlen(input->files) == 1 || !span.end_ns)
        return true;
    if (filter->until_ns && span.start_ns > NS_PER_S && span.start_ns - NS_PER_S > filter->until_ns)
        return false;
    return span.end_ns >= filter->since_ns || input->query.metric->sum != SUM_EVENTS;
}

/* A merged capture beside its parts, or a copy, would count every sample twice. */
static bool repeats_events(struct input *input, size_t first_new)
{
    const struct event *events = input->profile->events;
    size_t known = arrlenu(input->first_events), added = arrlenu(input->profile->threads) - known;
    if (added)
        memset(arraddnptr(input->first_events, added), 0, added * sizeof *events);
    for (size_t i = first_new; i < arrlenu(events); i++) {
        const struct event *first = &input->first_events[events[i].thread];
        if (first->time_ns && first->time_ns == events[i].time_ns &&
            first->kind == events[i].kind && first->value == events[i].value)
            return true;
    }
    for (size_t i = first_new; i < arrlenu(events); i++)
        if (!input->first_events[events[i].thread].time_ns && events[i].kind <= EVENT_KERNEL)
            input->first_events[events[i].thread] = events[i];
    return false;
}

bool input_add_file(struct input *input, const char *path, struct error *error)
{
    size_t first_new = arrlenu(input->profile->events);
    if (!store_load(input->profile, path, error))
        return was_dropped(input, path);
    if (arrlen(input->files) > 1 && repeats_events(input, first_new))
        return error_set(error,
                         "%s repeats samples of another capture given; name a merged capture or "
                         "its parts, not both",
                         path);
    return true;
}

static bool load_files(struct input *input, struct error *error)
{
    size_t count = arrlenu(input->files);
    struct store_span *spans = xcalloc(count, sizeof *spans);
    bool loaded = (!input->since && !input->until) || read_spans(input, spans, error);
    for (size_t i = 0; loaded && i < count; i++) {
        if (count > 1)
            progress_show("reading captures", i, count);
        if (is_needed(input, spans[i]))
            loaded = input_add_file(input, input->files[i], error);
    }
    free(spans);
    restated_join(input->profile);
    return loaded;
}

static const char *const *end_list(const char ***list)
{
    if (*list)
        arrput(*list, NULL);
    return *list;
}

void input_end_lists(struct input *input)
{
    input->query.source_dirs = end_list(&input->source_dirs);
    input->query.debug_dirs = end_list(&input->debug_dirs);
}

void input_name_missing(struct input *input)
{
    input_end_lists(input);
    if (!input->profile->complete || input->debug_dirs) {
        progress_show("reading symbols", 0, 0);
        native_name_missing(input->profile, input->debug_dirs);
    }
}

static bool check_metric(const struct input *input, struct error *error)
{
    const struct metric *metric = input->query.metric;
    if (metric_recorded(metric, input->profile))
        return true;
    if (metric == &metrics[METRIC_AWAIT] && metric_recorded(&metrics[METRIC_WALL], input->profile))
        return error_set(error,
                         "%s has no suspended task: that takes asyncio and Python 3.11 or later",
                         input->files[0]);
    return error_set(error, "%s has no data for the metric '%s'; record with `pyshim record %s`",
                     input->files[0], metric->name, metric->record_option);
}

bool input_load(struct input *input, struct error *error)
{
    if (!input->query.metric)
        input->query.metric = &metrics[METRIC_CPU];
    progress_enable();
    input->profile = profile_new();
    bool loaded = (input->files || input_find(input, error)) && load_files(input, error);
    if (loaded) {
        input_name_missing(input);
        pools_charge(input->profile);
    }
    progress_clear();
    return loaded && check_metric(input, error);
}

bool input_open_output(struct output_file *file, const char *path, struct error *error)
{
    if (strcmp(path, "-") == 0 || !store_is_capture(path))
        return output_file_open(file, path, error);
    return error_set(error, "%s is a capture, and will not be replaced; choose another name", path);
}

bool input_export(const struct input *input, const struct format *format, const char *path,
                  struct error *error)
{
    struct output_file file = {0};
    if (!input_open_output(&file, path, error))
        return false;
    if (format->binary && isatty(fileno(file.stream))) {
        error_set(error, "%s is binary, and this is a terminal; use -o FILE", format->name);
        return output_file_close(&file, false, error);
    }
    struct analysis *analysis = analysis_new(input->profile, &input->query);
    bool written = format->write(analysis, file.stream, error);
    progress_clear();
    analysis_free(analysis);
    return output_file_close(&file, written, error);
}

void input_print_notes(const struct input *input)
{
    const struct profile *profile = input->profile;
    for (size_t i = 0; !profile->complete && i < arrlenu(profile->notes); i++)
        command_warn(profile->strings[profile->notes[i]]);
}

static void free_patterns(regex_t *patterns)
{
    for (size_t i = 0; i < arrlenu(patterns); i++)
        regfree(&patterns[i]);
    arrfree(patterns);
}

void input_free(struct input *input)
{
    struct filter *filter = &input->query.filter;
    arrfree(filter->threads);
    arrfree(filter->processes);
    arrfree(filter->labels);
    free_patterns(filter->matches);
    free_patterns(filter->excludes);
    arrfree(input->query.display.own);
    arrfree(input->paths);
    arrfree(input->source_dirs);
    arrfree(input->debug_dirs);
    arrfree(input->first_events);
    folder_free_paths(input->files);
    profile_free(input->profile);
}
