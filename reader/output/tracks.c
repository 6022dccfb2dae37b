#include "output/tracks.h"

static int64_t sample_end_ns(const struct analysis *analysis, const struct sample *sample)
{
    int64_t time_ns = analysis->profile->events[sample->event].time_ns;
    int64_t until_ns = analysis->query.filter.until_ns;
    return until_ns != 0 && until_ns < time_ns ? until_ns : time_ns;
}

static int compare_times(const void *left, const void *right)
{
    const struct timed_sample *a = left, *b = right;
    return (a->end_ns > b->end_ns) - (a->end_ns < b->end_ns);
}

static int compare_totals(const void *left, const void *right)
{
    const struct track *a = left, *b = right;
    return (a->total < b->total) - (a->total > b->total);
}

struct track *tracks_new(const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    size_t *track_numbers = xcalloc(arrlenu(profile->threads), sizeof *track_numbers);
    struct track *tracks = NULL;
    for (size_t i = 0; i < arrlenu(analysis->samples); i++) {
        const struct sample *sample = &analysis->samples[i];
        thread_id thread = profile->events[sample->event].thread;
        if (track_numbers[thread] == 0) {
            arrput(tracks, (struct track){.thread = thread});
            track_numbers[thread] = arrlenu(tracks);
        }
        struct track *track = &tracks[track_numbers[thread] - 1];
        struct timed_sample timed = {sample_end_ns(analysis, sample), sample};
        arrput(track->samples, timed);
        track->total += sample->value;
    }
    free(track_numbers);
    for (size_t i = 0; i < arrlenu(tracks); i++)
        qsort(tracks[i].samples, arrlenu(tracks[i].samples), sizeof *tracks[i].samples,
              compare_times);
    if (tracks != NULL)
        qsort(tracks, arrlenu(tracks), sizeof *tracks, compare_totals);
    return tracks;
}

void tracks_free(struct track *tracks)
{
    for (size_t i = 0; i < arrlenu(tracks); i++)
        arrfree(tracks[i].samples);
    arrfree(tracks);
}

void tracks_span(const struct analysis *analysis, int64_t *start_ns, int64_t *end_ns)
{
    bool is_time = analysis->query.metric->unit == UNIT_NS;
    *start_ns = *end_ns = 0;
    for (size_t i = 0; i < arrlenu(analysis->samples); i++) {
        int64_t end = sample_end_ns(analysis, &analysis->samples[i]);
        int64_t start = end - (is_time ? analysis->samples[i].value : 0);
        *start_ns = i == 0 || start < *start_ns ? start : *start_ns;
        *end_ns = end > *end_ns ? end : *end_ns;
    }
}

void tracks_stack(const struct display *display, uint32_t node, uint32_t **functions)
{
    size_t depth = 0;
    for (uint32_t at = node; at != 0; at = display->nodes[at].parent)
        depth++;
    arrsetlen(*functions, depth);
    for (uint32_t at = node; depth > 0; at = display->nodes[at].parent)
        (*functions)[--depth] = display_line_at(display, at)->function;
}

static bool is_shown(const struct analysis *analysis, const struct event *event)
{
    const struct filter *filter = &analysis->query.filter;
    return event->time_ns >= filter->since_ns &&
           (filter->until_ns == 0 || event->time_ns <= filter->until_ns) &&
           filter_passes_process(filter, analysis->profile,
                                 analysis->profile->threads[event->thread].process);
}

const struct event **tracks_marks(const struct analysis *analysis)
{
    const struct event *events = analysis->profile->events;
    const struct event **marks = NULL;
    for (size_t i = 0; i < arrlenu(events); i++)
        if (events[i].kind == EVENT_MARK && is_shown(analysis, &events[i]))
            arrput(marks, &events[i]);
    return marks;
}

json_t *tracks_mark_text(const struct profile *profile, const struct event *mark)
{
    const char *text = profile_label_value(profile, mark->labels, LABEL_MARK);
    return json_of_text(text != NULL ? text : "mark");
}

static json_t *take_text(char *text)
{
    json_t *string = json_of_text(text);
    free(text);
    return string;
}

json_t *tracks_thread_name(const struct profile *profile, thread_id thread)
{
    const struct thread *entry = &profile->threads[thread];
    const char *name = entry->name != 0 ? profile->strings[entry->name] : "thread";
    return take_text(xasprintf("%s (%d)", name, entry->tid));
}

json_t *tracks_process_name(const struct profile *profile, process_id process)
{
    const struct process *entry = &profile->processes[process];
    const char *command = profile->strings[entry->command];
    if (entry->rank < 0)
        return take_text(xasprintf("%s (%d)", command, entry->pid));
    return take_text(xasprintf("rank %d: %s (%d on %s)", entry->rank, command, entry->pid,
                               profile->strings[entry->host]));
}
