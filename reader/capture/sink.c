#include "capture/sink.h"

#include "base/containers.h"
#include "capture/heap.h"
#include "capture/watch.h"
#include "launch/output.h"

/* Past these a new segment starts, with empty tables. They hold the recorder near 40 MB. */
#define STACKS_MAX 500000
#define NAMES_MAX 120000
#define SOURCES_MAX 4000
#define UNUSED_FILES_MAX 256

/* Kept in memory while the disk refuses them. */
#define UNWRITTEN_EVENTS_MAX 500000

static void write_to(struct sink *sink, int fd)
{
    sink->fd = fd;
    sink->writer = store_writer_new(fd);
    sink->window_end_ns = 0;
    store_writer_set_running(sink->writer, sink->is_running, &sink->failure);
}

void sink_open(struct sink *sink, int fd, const struct settings *settings)
{
    *sink = (struct sink){.rotate_ns = settings->rotate_ns, .is_running = true};
    if (sink->rotate_ns) {
        windows_init(&sink->windows, fd, settings->keep);
        fd = windows_next(&sink->windows, &sink->failure);
    }
    write_to(sink, fd);
}

static void drop_events(struct sink *sink, struct profile *profile)
{
    for (const struct event *e = profile->events; e < profile->events + arrlen(profile->events);
         e++) {
        struct process *process = &profile->processes[profile->threads[e->thread].process];
        process->counters[COUNTER_LOST]++;
        process->counters[COUNTER_LOST_NS] += e->kind <= EVENT_KERNEL ? (uint64_t)e->value : 0;
        process->changed = true;
    }
    arrfree(profile->events);
    sink->has_lost = true;
}

void sink_flush(struct sink *sink, struct recording *recording)
{
    struct profile *profile = recording->profile;
    if (store_writer_flush(sink->writer, profile, &sink->failure))
        *sink->failure.text = '\0';
    else if (arrlenu(profile->events) > UNWRITTEN_EVENTS_MAX)
        drop_events(sink, profile);
}

static struct sink_sizes sizes_of(const struct profile *profile)
{
    return (struct sink_sizes){arrlenu(profile->stacks), arrlenu(profile->sources),
                               arrlenu(profile->strings) + arrlenu(profile->frames) +
                                   arrlenu(profile->labels) + arrlenu(profile->threads) +
                                   arrlenu(profile->processes)};
}

static bool is_large(const struct sink *sink, const struct profile *profile)
{
    struct sink_sizes sizes = sizes_of(profile);
    return sizes.stacks > sink->carried.stacks + STACKS_MAX ||
           sizes.sources > sink->carried.sources + SOURCES_MAX ||
           sizes.names > sink->carried.names + NAMES_MAX;
}

static bool is_window_over(struct sink *sink, const struct profile *profile)
{
    uint64_t now_ns = time_now_ns(CLOCK_MONOTONIC);
    if (!sink->window_end_ns && arrlenu(profile->events))
        sink->window_end_ns = now_ns + sink->rotate_ns;
    bool is_full = windows_trim(&sink->windows, sink->fd);
    return sink->window_end_ns && (is_full || now_ns >= sink->window_end_ns);
}

/* The new window is made first, so the folder never looks finished. Without one, the old one
 * goes on. */
static void rotate(struct sink *sink)
{
    struct error error;
    int fd = windows_next(&sink->windows, &error);
    if (fd < 0)
        return;
    store_writer_close(sink->writer, !sink->has_lost, &error);
    sink->has_lost = false;
    write_to(sink, fd);
    windows_trim(&sink->windows, fd);
}

bool sink_advance(struct sink *sink, struct recording *recording)
{
    struct profile *profile = recording->profile;
    bool rotates = sink->rotate_ns && is_window_over(sink, profile);
    bool clears = rotates || is_large(sink, profile);
    bool sweeps = files_unused(&recording->files) > UNUSED_FILES_MAX;
    if (clears)
        watch_settle(recording);
    bool is_named = namer_exchange(recording->namer, profile, clears || sweeps);
    sink_flush(sink, recording);
    if (sweeps)
        files_sweep(&recording->files);
    if (clears) {
        sink->has_lost |= *sink->failure.text != '\0';
        heaps_clear_profile(recording, rotates);
        sink->carried = sizes_of(profile);
    }
    if (rotates)
        rotate(sink);
    return !is_named || *sink->failure.text || sink->window_end_ns;
}

void sink_set_running(struct sink *sink, bool is_running)
{
    struct error error;
    if (is_running != sink->is_running)
        store_writer_set_running(sink->writer, is_running, &error);
    if (!is_running)
        output_release(sink->fd);
    sink->is_running = is_running;
}

void sink_close(struct sink *sink, struct recording *recording, bool is_whole)
{
    sink_flush(sink, recording);
    sink_set_running(sink, false);
    namer_exchange(recording->namer, recording->profile, true);
    if (sink->has_lost)
        profile_note(recording->profile,
                     "samples were lost while the capture could not be written");
    sink_flush(sink, recording);
    if (sink->rotate_ns) {
        windows_trim(&sink->windows, sink->fd);
        windows_clean_up(&sink->windows);
    }
    struct error error;
    store_writer_close(sink->writer, is_whole && !sink->has_lost && !*sink->failure.text, &error);
}
