#include "signal/sample.h"

#include "signal/arch.h"
#include "signal/guard.h"

/* Stack copies may fill half of the ring; the rest is kept for samples and definitions. */
#define ROOM_KEPT (RING_BYTES / 2)

/* How full the ring gets before the reader is woken. Cold samples stay cold until it has run. */
#define WAKE_WARM (RING_BYTES / 4)
#define WAKE_COLD (32 * 1024)

/* One sample in so many shares no frames, so that a reader which has met damage can go on. */
#define WHOLE_INTERVAL 1024

/* Pages are prepared only for a thread that has shown itself to be busy. */
#define PREPARE_FROM (16UL * 1024)
#define PREPARE_BYTES (16UL * 1024)
#define POPULATE_WRITE 23 /* madvise's, from Linux 5.14; before it, the pages just fault */

struct copy {
    unsigned char *to;
    uintptr_t from;
    size_t size;
    volatile size_t done;
};

/* Page by page, since the end of a coroutine's stack is found only by running into it. */
static void copy_stack(void *argument)
{
    struct copy *copy = argument;
    while (copy->done < copy->size) {
        size_t part = PAGE_BYTES - (copy->from + copy->done) % PAGE_BYTES;
        part = part < copy->size - copy->done ? part : copy->size - copy->done;
        arch_copy(copy->to + copy->done, (const void *)(copy->from + copy->done), part);
        copy->done += part;
    }
}

static size_t copy_size(const struct thread *thread, uintptr_t sp, size_t sample_size)
{
    size_t to_top = thread->stack_top - sp; /* huge on another stack */
    size_t size = to_top < WIRE_COPY_MAX ? to_top : WIRE_COPY_MAX;
    return ring_room(&thread->ring) >= ROOM_KEPT + sample_size + size ? size : 0;
}

/* Stacks are short, and `rep movsb` is slow to start. */
static unsigned char *put_frames(unsigned char *to, const void *from, size_t count)
{
    typedef unsigned char frame_bytes __attribute__((vector_size(16), aligned(8), may_alias));
    _Static_assert(sizeof(struct wire_native_frame) == 16 && sizeof(struct wire_python_frame) == 16,
                   "both kinds of frame are copied alike");
    for (size_t i = 0; i < count; i++)
        ((frame_bytes *)to)[i] = ((const frame_bytes *)from)[i];
    return to + count * sizeof(frame_bytes);
}

static bool write_record(struct thread *thread, const struct wire_measure *measure,
                         const struct wire_registers *registers, uint32_t generation)
{
    const struct native_state *native = &thread->native;
    const struct python_state *python = &thread->python;
    size_t native_count = native->walk.count - native->walk.shared;
    size_t python_count = python->walk.count - python->walk.shared;
    size_t size = sizeof(struct wire_sample) + native_count * sizeof *native->frames +
                  python_count * sizeof *python->frames;
    struct copy copy = {.from = registers->value[ARCH_SP] - RULES_RED_ZONE};
    if (native->walk.end == WIRE_WALK_COLD)
        copy.size = copy_size(thread, copy.from, size);
    size_t reserved = size + (copy.size ? sizeof *registers + copy.size : 0);

    struct wire_sample *sample = ring_reserve(&thread->ring, WIRE_SAMPLE, reserved);
    if (!sample)
        return false;
    sample->thread = thread->id;
    sample->measure = *measure;
    sample->native = native->walk;
    sample->python = python->walk;
    sample->generation = generation;
    unsigned char *at = (unsigned char *)(sample + 1);
    at = put_frames(at, native->frames, native_count);
    at = put_frames(at, python->frames, python_count);
    if (copy.size) {
        arch_copy(at, registers, sizeof *registers);
        copy.to = at + sizeof *registers;
        guard_run(copy_stack, &copy);
        ring_shrink(&thread->ring, &sample->record, reserved,
                    size + (copy.done ? sizeof *registers + copy.done : 0));
    }
    sample->copy_size = (uint32_t)copy.done;
    ring_commit(&thread->ring);
    return true;
}

/* For a few instructions of each call, some interpreters have no chain of frames to follow. A
 * sample that falls there leaves its time to the next, though never twice in a row. */
static bool puts_off(struct thread *thread, const struct wire_measure *measure)
{
    const struct wire_walk *walk = &thread->python.walk;
    thread->has_put_off = walk->end == WIRE_WALK_BROKEN && !walk->count &&
                          measure->kind <= WIRE_USER_TICK && !thread->has_put_off;
    if (thread->has_put_off)
        atomic_fetch_add_explicit(&thread->slot->skipped, 1, memory_order_relaxed);
    return thread->has_put_off;
}

bool sample_write_words(struct thread *thread, enum wire_type type, const char *text, size_t size)
{
    struct wire_words *record = ring_reserve(&thread->ring, type, sizeof *record + size);
    if (!record)
        return false;
    record->thread = thread->id;
    record->time_ns = time_now_ns(CLOCK_MONOTONIC);
    record->size = size;
    arch_copy(record->text, text, size);
    ring_commit(&thread->ring);
    thread->has_written = true;
    return true;
}

static bool write_labels(struct thread *thread)
{
    struct labels *labels = &thread->labels;
    if (labels->has_changed && sample_write_words(thread, WIRE_LABELS, labels->text, labels->size))
        labels->has_changed = false;
    return !labels->has_changed;
}

bool sample_write(struct thread *thread, const struct wire_measure *measure,
                  struct wire_registers *registers)
{
    uint32_t generation = atomic_load_explicit(&shim.modules.generation, memory_order_relaxed);
    native_walk(&thread->native, &shim.shared->rules, generation, registers);
    bool is_cold = thread->native.walk.end == WIRE_WALK_COLD;
    bool describes = is_cold || thread->native.walk.flags & NATIVE_LEFT_MODULES;
    bool written = write_labels(thread) && (!describes || modules_describe(thread)) &&
                   python_walk(thread) &&
                   (puts_off(thread, measure) ||
                    write_record(thread, measure, registers,
                                 describes ? thread->modules.generation : generation));
    thread->has_written = true;
    thread->has_put_off &= written;
    if (!written || thread->has_put_off || ++thread->samples % WHOLE_INTERVAL == 0) {
        trail_forget(&thread->native.trail);
        thread->python.sent_count = 0;
    }
    if (!written)
        atomic_fetch_add_explicit(&thread->slot->lost, 1, memory_order_relaxed);
    if (RING_BYTES - ring_room(&thread->ring) > (is_cold ? WAKE_COLD : WAKE_WARM))
        sample_wake_reader(measure->time_ns);
    return written;
}

void sample_prepare_ring(struct thread *thread)
{
    uint64_t head = thread->ring.head;
    if (head < PREPARE_FROM || head + PREPARE_BYTES / 2 < thread->prepared || head >= RING_BYTES ||
        thread->prepared >= RING_BYTES)
        return;
    uint64_t start = (head > thread->prepared ? head : thread->prepared) & ~(PREPARE_BYTES - 1);
    arch_syscall(SYS_madvise, (long)(thread->ring.data + start), PREPARE_BYTES, POPULATE_WRITE, 0);
    thread->prepared = start + PREPARE_BYTES;
}

void sample_wake_reader(uint64_t now_ns)
{
    struct shared *shared = shim.shared;
    if (!atomic_load(&shared->bell_pid))
        return;
    int reader = atomic_exchange(&shared->bell_pid, 0);
    if (reader > 0 && now_ns < atomic_load(&shared->bell_until_ns))
        atomic_store(&shared->bell_is_refused, arch_syscall(SYS_kill, reader, SIGURG, 0, 0) != 0);
}
