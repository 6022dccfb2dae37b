#include "capture/stack.h"

#include "base/containers.h"
#include "capture/image.h"
#include "capture/space.h"

#define KNOWN_STACKS 256

struct known_stack {
    uint64_t hash;
    stack_id stack;
};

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
        if ((array) && before == (count))                                                          \
            break;                                                                                 \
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
    KEEP_END(last->native_hashes, sample->native.count, sample->native.shared);
    KEEP_END(last->python_hashes, sample->python.count, sample->python.shared);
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
    arrsetlen(last->native_hashes, walk.count);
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

static uint64_t hash_walk(const struct wire_walk *walk, const uint64_t *hashes)
{
    return wire_mix(wire_mix(walk->count ? *hashes : 0, walk->omitted),
                    (uint64_t)walk->cut_at << 16 | walk->end);
}

/* Covers all that the merge depends on. A frame's id stands for its module too. */
static uint64_t hash_sample(struct last_sample *last, const struct python_sample *sample)
{
    const struct wire_walk *native = &sample->native_walk, *python = &sample->python_walk;
    for (size_t i = sent_count(native); i-- > 0;)
        last->native_hashes[i] = wire_mix(
            wire_mix(i + 1 < native->count ? last->native_hashes[i + 1] : 1, last->native_ids[i]),
            last->native[i].sp);
    for (size_t i = sent_count(python); i-- > 0;)
        last->python_hashes[i] = wire_mix(
            wire_mix(i + 1 < python->count ? last->python_hashes[i + 1] : 2, last->python_ids[i]),
            last->python[i].anchor);
    return wire_mix(wire_mix(3, hash_walk(native, last->native_hashes)),
                    hash_walk(python, last->python_hashes));
}

static stack_id merge(struct recording *recording, struct lane *lane,
                      const struct python_sample *sample)
{
    struct last_sample *last = &lane->last;
    uint64_t hash = hash_sample(last, sample);
    if (!last->known)
        last->known = xcalloc(KNOWN_STACKS, sizeof *last->known);
    struct known_stack *known = &last->known[hash % KNOWN_STACKS];
    if (known->hash != hash) {
        python_merge(lane->python, sample, recording->profile, &recording->merged);
        *known = (struct known_stack){hash, intern(recording->profile, last, recording->merged)};
    }
    return known->stack;
}

static void forget_merges(struct last_sample *last)
{
    arrfree(last->frames);
    arrfree(last->stacks);
    free(last->known);
    last->known = NULL;
    last->stack = 0;
}

void stack_forget(struct last_sample *last)
{
    arrfree(last->native);
    arrfree(last->python);
    arrfree(last->native_ids);
    arrfree(last->python_ids);
    arrfree(last->native_hashes);
    arrfree(last->python_hashes);
    forget_merges(last);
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
        forget_merges(last);
    }
    space_frames(image, space, last->native, sent_count(&native), last->native_ids);
    if (!python_frames(lane->python, last->python, sent_count(&python), recording->profile,
                       last->python_ids))
        return 0;
    struct python_sample stacks = {native,       python,           last->native,
                                   last->python, last->native_ids, last->python_ids};

    uint64_t *counters = image_process(image)->counters;
    counters[COUNTER_COLD] += sample->native.end == WIRE_WALK_COLD;
    counters[COUNTER_NATIVE_CUT] += stacks.native_walk.end != WIRE_WALK_ROOT;
    counters[COUNTER_PYTHON_CUT] += stacks.python_walk.end != WIRE_WALK_ROOT;
    return last->stack = merge(recording, lane, &stacks);
}
