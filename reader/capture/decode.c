#include "capture/decode.h"

#include "base/containers.h"
#include "capture/heap.h"
#include "capture/labels.h"
#include "capture/space.h"
#include "capture/stack.h"
#include "pyshim/drift.h"

/* No clock of ours advances this much between two of its signals. */
#define SAMPLE_NS_MAX (3600 * TIME_SECOND)

static bool decode_cpu(struct image *image, struct lane *lane, const struct wire_sample *sample,
                       struct event *event)
{
    struct profile *profile = image->recording->profile;
    const struct wire_measure *measure = &sample->measure;
    if (measure->value > SAMPLE_NS_MAX)
        return false;
    if (measure->kind == WIRE_KERNEL) {
        event->kind = EVENT_KERNEL;
        event->stack = profile_stack(profile, event->stack, profile_marker(profile, MARKER_KERNEL));
    } else {
        bool is_perf = measure->kind == WIRE_USER_PERF;
        image_process(image)->counters[is_perf ? COUNTER_PERF_SAMPLES : COUNTER_TICK_SAMPLES]++;
    }
    if (!image->has_sample && measure->kind != WIRE_USER_PERF)
        event->value = (int64_t)drift_steer(measure->value, image->recording->ended_drift_ns,
                                            image->process.period_ns);
    image->has_sample = true;
    waits_add_cpu(image, lane, sample, event);
    image->seen_ns += (uint64_t)event->value;
    arrput(profile->events, *event);
    return true;
}

/* Each kind of sample is handed an event with the sample's time, value, thread and stack. */
static bool (*const sample_decoders[WIRE_KIND_COUNT])(struct image *, struct lane *,
                                                      const struct wire_sample *,
                                                      struct event *) = {
    [WIRE_USER_PERF] = decode_cpu,   [WIRE_USER_TICK] = decode_cpu,   [WIRE_KERNEL] = decode_cpu,
    [WIRE_WAIT] = waits_decode_wait, [WIRE_WAKE] = waits_decode_wake, [WIRE_ALLOCATION] = heap_add,
};

static bool decode_sample(struct image *image, struct lane *lane, const struct ring_record *record)
{
    const struct wire_sample *sample = (const struct wire_sample *)record;
    if (record->size < sizeof *sample || sample->measure.kind >= WIRE_KIND_COUNT ||
        !image_has_time(image, sample->measure.time_ns))
        return false;
    struct event event = {
        .time_ns = recording_time_ns(image->recording, sample->measure.time_ns),
        .value = (int64_t)sample->measure.value,
        .stack = stack_decode(image, lane, sample),
        .flags = sample->python.flags & WIRE_PYTHON_HOLDS_GIL ? EVENT_HOLDS_GIL : 0,
    };
    if (!event.stack)
        return false;
    image_thread(image, lane, sample->thread);
    lane->sampled = sample->thread;
    lane->sampled_ns = sample->measure.time_ns;
    event.thread = lane->thread_id;
    event.labels =
        labels_with_task(image->recording->profile, labels_of(image, lane),
                         sample->python.flags & WIRE_PYTHON_IN_TASK ? lane->task_name : NULL);
    return sample_decoders[sample->measure.kind](image, lane, sample, &event);
}

static bool decode_thread_end(struct image *image, struct lane *lane,
                              const struct ring_record *record)
{
    const struct wire_thread_end *end = (const struct wire_thread_end *)record;
    if (record->size != sizeof *end || !image_has_time(image, end->time_ns) ||
        !memchr(end->name, '\0', sizeof end->name))
        return false;
    waits_close(image, lane);
    struct thread *thread = image_thread(image, lane, end->thread);
    thread->end_ns = recording_time_ns(image->recording, end->time_ns);
    thread->cpu_ns = end->cpu_ns;
    if (!lane->python_name)
        thread->name = profile_string(image->recording->profile, end->name);
    thread->changed = true;
    return true;
}

static bool decode_thread_name(struct image *image, struct lane *lane,
                               const struct ring_record *record)
{
    struct wire_thread id;
    char *name = python_name(record, &id);
    if (!name)
        return false;
    struct thread *thread = image_thread(image, lane, id);
    free(lane->python_name);
    lane->python_name = name;
    thread->name = profile_string(image->recording->profile, name);
    thread->changed = true;
    return true;
}

static bool decode_task_name(struct lane *lane, const struct ring_record *record)
{
    free(lane->task_name);
    return (lane->task_name = python_name(record, &(struct wire_thread){0}));
}

static bool decode_tally(struct image *image, struct lane *lane, const struct ring_record *record)
{
    const struct wire_tally *tally = (const struct wire_tally *)record;
    return record->size == sizeof *tally && image_has_time(image, tally->start_ns) &&
           image_has_time(image, tally->time_ns) && waits_add_tally(image, lane, tally);
}

static bool decode_code(struct lane *lane, const struct ring_record *record)
{
    if (!python_define(lane->python, record))
        return false;
    lane->tasks.may_exist |= tasks_are_run_by(record);
    return true;
}

static bool decode_record(struct image *image, struct lane *lane, const struct ring_record *record)
{
    switch (record->type) {
    case WIRE_PADDING:
        return true;
    case WIRE_SAMPLE:
        return decode_sample(image, lane, record);
    case WIRE_MODULE:
        return space_add_module(image, record);
    case WIRE_THREAD_END:
        return decode_thread_end(image, lane, record);
    case WIRE_LABELS:
    case WIRE_MARK:
        return labels_decode(image, lane, record);
    case WIRE_CODE:
        return decode_code(lane, record);
    case WIRE_TALLY:
        return decode_tally(image, lane, record);
    case WIRE_THREAD_NAME:
        return decode_thread_name(image, lane, record);
    case WIRE_TASK_NAME:
        return decode_task_name(lane, record);
    default:
        return false;
    }
}

static void note_damage(struct image *image, struct lane *lane)
{
    image_process(image)->counters[COUNTER_DAMAGED]++;
    stack_forget(&lane->last);
}

void decode_records(struct image *image, uint32_t slot, const unsigned char *bytes, size_t size)
{
    struct lane *lane = image_lane(image, slot);
    image_refresh(image);
    if (!lane->python)
        lane->python = python_ring_new(&image->python);
    size_t at = 0;
    for (const struct ring_record *record; (record = ring_next(bytes, size, &at));)
        if (!decode_record(image, lane, record))
            note_damage(image, lane);
    if (size == 0 || at != size) {
        /* An older definition must not lend its name to code whose own was lost. */
        note_damage(image, lane);
        python_ring_free(lane->python);
        lane->python = NULL;
    }
}
