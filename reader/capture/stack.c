#include "capture/stack.h"

#include "base/containers.h"
#include "capture/space.h"

static bool is_walk_sound(const struct wire_walk *walk, size_t max)
{
    return walk->count <= max && walk->end <= WIRE_WALK_BROKEN &&
           (!walk->omitted || walk->cut_at <= walk->count);
}

static bool is_sound(const struct wire_sample *sample)
{
    size_t size = sizeof *sample + sample->native.count * sizeof(struct wire_native_frame) +
                  sample->python.count * sizeof(struct wire_python_frame) +
                  (sample->copy_size ? sizeof(struct wire_registers) + sample->copy_size : 0);
    return sample->native.count > 0 && is_walk_sound(&sample->native, WIRE_NATIVE_MAX) &&
           is_walk_sound(&sample->python, WIRE_PYTHON_MAX) && sample->copy_size <= WIRE_COPY_MAX &&
           ring_align(size) == sample->record.size;
}

static void finish(struct recording *recording, struct space *space,
                   const struct wire_sample *sample, struct python_sample *stacks)
{
    const struct wire_registers *registers =
        (const struct wire_registers *)(stacks->python + sample->python.count);
    arrsetlen(recording->native, sample->native.count);
    memcpy(recording->native, stacks->native, sample->native.count * sizeof *stacks->native);
    bool is_whole = unwind_finish(space->unwind, sample->copy_size ? registers : NULL,
                                  (const unsigned char *)(registers + (sample->copy_size > 0)),
                                  sample->copy_size, &recording->native);
    size_t count = arrlenu(recording->native);
    stacks->native = recording->native;
    stacks->native_walk.count = (uint16_t)(count < UINT16_MAX ? count : UINT16_MAX);
    stacks->native_walk.end = is_whole && count <= UINT16_MAX ? WIRE_WALK_ROOT : WIRE_WALK_BROKEN;
}

static stack_id intern(struct profile *profile, struct lane *lane, const frame_id *frames)
{
    size_t count = arrlenu(frames);
    size_t same = 0;
    while (same < count && same < arrlenu(lane->frames) && frames[same] == lane->frames[same])
        same++;
    arrsetlen(lane->frames, count);
    arrsetlen(lane->stacks, count);
    for (size_t i = same; i < count; i++) {
        lane->frames[i] = frames[i];
        lane->stacks[i] = profile_stack(profile, i ? lane->stacks[i - 1] : 0, frames[i]);
    }
    return count ? lane->stacks[count - 1] : 0;
}

stack_id stack_decode(struct image *image, struct lane *lane, const struct wire_sample *sample)
{
    struct recording *recording = image->recording;
    struct space *space = is_sound(sample) ? space_find(image, sample->generation) : NULL;
    if (!space)
        return 0;
    struct python_sample stacks = {
        .native_walk = sample->native,
        .python_walk = sample->python,
        .native = (const struct wire_native_frame *)(sample + 1),
    };
    stacks.python = (const struct wire_python_frame *)(stacks.native + sample->native.count);
    if (sample->native.end == WIRE_WALK_COLD)
        finish(recording, space, sample, &stacks);
    arrsetlen(recording->native_ids, stacks.native_walk.count);
    space_frames(image, space, stacks.native, stacks.native_walk.count, recording->native_ids);
    stacks.native_ids = recording->native_ids;
    if (!python_merge(lane->python, &stacks, recording->profile, &recording->merged))
        return 0;

    uint64_t *counters = image_process(image)->counters;
    counters[COUNTER_COLD] += sample->native.end == WIRE_WALK_COLD;
    counters[COUNTER_NATIVE_CUT] += stacks.native_walk.end != WIRE_WALK_ROOT;
    counters[COUNTER_PYTHON_CUT] += stacks.python_walk.end != WIRE_WALK_ROOT;
    return intern(recording->profile, lane, recording->merged);
}
