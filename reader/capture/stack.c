#include "capture/stack.h"

#include "base/containers.h"
#include "capture/image.h"
#include "capture/space.h"

static bool is_walk_sound(const struct wire_walk *walk, size_t max, size_t last_count)
{
    return walk->count <= max && walk->end <= WIRE_WALK_BROKEN &&
           (!walk->omitted || walk->cut_at <= walk->count) && walk->shared <= walk->count &&
           walk->shared <= last_count;
}

static size_t sent_count(const struct wire_walk *walk)
{
    return walk->count - walk->shared;
}

static bool is_sound(const struct wire_sample *sample, const struct last_sample *last)
{
    size_t size = sizeof *sample + sent_count(&sample->native) * sizeof(struct wire_native_frame) +
                  sent_count(&sample->python) * sizeof(struct wire_python_frame) +
                  (sample->copy_size ? sizeof(struct wire_registers) + sample->copy_size : 0);
    return sample->native.count > 0 &&
           is_walk_sound(&sample->native, WIRE_NATIVE_MAX, arrlenu(last->native)) &&
           is_walk_sound(&sample->python, WIRE_PYTHON_MAX, arrlenu(last->python)) &&
           sample->copy_size <= WIRE_COPY_MAX && ring_align(size) == sample->record.size;
}

/* Gives an stb_ds array `count` entries, of which the last `shared` are its former last ones. */
#define KEEP_END(array, count, shared)                                                             \
    do {                                                                                           \
        size_t before = arrlenu(array);                                                            \
        (void)arrsetcap(array, (count) + 1U);                                                      \
        memmove((array) + (count) - (shared), (array) + before - (shared),                         \
                (shared) * sizeof *(array));                                                       \
        arrsetlen(array, count);                                                                   \
    } while (0)

/* Returns what follows the frames. */
static const void *take_frames(struct last_sample *last, const struct wire_sample *sample)
{
    const struct wire_native_frame *native = (const struct wire_native_frame *)(sample + 1);
    const struct wire_python_frame *python =
        (const struct wire_python_frame *)(native + sent_count(&sample->native));
    KEEP_END(last->native, sample->native.count, sample->native.shared);
    KEEP_END(last->native_ids, sample->native.count, sample->native.shared);
    KEEP_END(last->python, sample->python.count, sample->python.shared);
    KEEP_END(last->python_ids, sample->python.count, sample->python.shared);
    memcpy(last->native, native, sent_count(&sample->native) * sizeof *native);
    memcpy(last->python, python, sent_count(&sample->python) * sizeof *python);
    return python + sent_count(&sample->python);
}

/* Returns the shape of the finished walk. */
static struct wire_walk finish(struct last_sample *last, struct space *space,
                               const struct wire_sample *sample,
                               const struct wire_registers *registers)
{
    bool is_whole = unwind_finish(space->unwind, sample->copy_size ? registers : NULL,
                                  (const unsigned char *)(registers + (sample->copy_size > 0)),
                                  sample->copy_size, &last->native);
    size_t count = arrlenu(last->native);
    struct wire_walk walk = sample->native;
    walk.count = (uint16_t)(count < UINT16_MAX ? count : UINT16_MAX);
    walk.end = is_whole && count <= UINT16_MAX ? WIRE_WALK_ROOT : WIRE_WALK_BROKEN;
    walk.shared = 0;
    arrsetlen(last->native, walk.count);
    arrsetlen(last->native_ids, walk.count);
    return walk;
}

static stack_id intern(struct profile *profile, struct last_sample *last, const frame_id *frames)
{
    size_t count = arrlenu(frames);
    size_t known = count < arrlenu(last->frames) ? count : arrlenu(last->frames);
    size_t same = 0;
    while (same < known && frames[same] == last->frames[same])
        same++;
    arrsetlen(last->frames, count);
    arrsetlen(last->stacks, count);
    for (size_t i = same; i < count; i++) {
        last->frames[i] = frames[i];
        last->stacks[i] = profile_stack(profile, i ? last->stacks[i - 1] : 0, frames[i]);
    }
    return count ? last->stacks[count - 1] : 0;
}

void stack_forget(struct last_sample *last)
{
    arrfree(last->native);
    arrfree(last->python);
    arrfree(last->native_ids);
    arrfree(last->python_ids);
    arrfree(last->frames);
    arrfree(last->stacks);
}

stack_id stack_decode(struct image *image, struct lane *lane, const struct wire_sample *sample)
{
    struct recording *recording = image->recording;
    struct last_sample *last = &lane->last;
    struct space *space = is_sound(sample, last) ? space_find(image, sample->generation) : NULL;
    if (!space)
        return 0;
    const void *rest = take_frames(last, sample);
    struct wire_walk native =
        sample->native.end == WIRE_WALK_COLD ? finish(last, space, sample, rest) : sample->native;
    struct wire_walk python = sample->python;
    if (last->epoch != recording->profile->epoch) {
        last->epoch = recording->profile->epoch;
        native.shared = python.shared = 0;
        arrfree(last->frames);
    }
    space_frames(image, space, last->native, sent_count(&native), last->native_ids);
    if (!python_frames(lane->python, last->python, sent_count(&python), recording->profile,
                       last->python_ids))
        return 0;
    struct python_sample stacks = {native,       python,           last->native,
                                   last->python, last->native_ids, last->python_ids};
    python_merge(lane->python, &stacks, recording->profile, &recording->merged);

    uint64_t *counters = image_process(image)->counters;
    counters[COUNTER_COLD] += sample->native.end == WIRE_WALK_COLD;
    counters[COUNTER_NATIVE_CUT] += stacks.native_walk.end != WIRE_WALK_ROOT;
    counters[COUNTER_PYTHON_CUT] += stacks.python_walk.end != WIRE_WALK_ROOT;
    return intern(recording->profile, last, recording->merged);
}
