#include "capture/look.h"

#include <sys/param.h>

#include "base/containers.h"
#include "capture/blocked.h"
#include "capture/remote_modules.h"
#include "capture/remote_tasks.h"
#include "signal/arch.h"

#define STACK_COPY_MAX (1U << 20)

struct remote_python *look_python(struct image *image)
{
    image_refresh(image);
    if (!image->remote_python)
        image->remote_python = remote_python_new(&image->python);
    remote_python_begin(image->remote_python, image->peer->memory_fd);
    return image->remote_python;
}

/* Fills recording->native, and returns whether that reaches the root. */
static bool unwind(struct recording *recording, struct space *space,
                   const struct wire_registers *registers, uint64_t stack_top)
{
    uint64_t sp = registers->value[ARCH_SP];
    size_t size = stack_top - sp < STACK_COPY_MAX ? stack_top - sp : WIRE_COPY_MAX;
    unsigned char *copy = xmalloc(RULES_RED_ZONE + size);
    size = remote_read(sp - RULES_RED_ZONE, copy, RULES_RED_ZONE + size);
    arrput(recording->native, ((struct wire_native_frame){registers->value[ARCH_PC], sp}));
    bool is_whole = (registers->valid >> ARCH_FP & 1 ? unwind_finish : unwind_finish_without_fp)(
        space->unwind, registers, copy, size, &recording->native);
    free(copy);
    return is_whole;
}

stack_id look_merge(struct image *image, const struct wire_walk *native_walk)
{
    struct recording *recording = image->recording;
    struct remote_python *python = image->remote_python;
    remote_python_describe(python);
    frame_id ids[WIRE_PYTHON_MAX];
    if (!python_frames(python->ring, python->frames, python->walk.count, recording->profile, ids))
        return 0;
    struct python_sample sample = {native_walk ? *native_walk : (struct wire_walk){0},
                                   python->walk,
                                   recording->native,
                                   python->frames,
                                   recording->native_ids,
                                   ids};
    python_merge(python->ring, &sample, recording->profile, &recording->merged);
    stack_id stack = 0;
    for (size_t i = 0; i < arrlenu(recording->merged); i++) {
        stack_id next = profile_stack(recording->profile, stack, recording->merged[i]);
        if (native_walk || profile_function_at(recording->profile, next)->kind == FUNCTION_PYTHON)
            stack = next;
    }
    return stack;
}

static stack_id read_stack(struct image *image, const struct wait_slot *slot,
                           const struct wire_registers *registers)
{
    struct recording *recording = image->recording;
    struct space *space = remote_modules_space(image);
    if (!space)
        return 0;
    arrsetlen(recording->native, 0);
    bool is_whole = registers->valid && unwind(recording, space, registers, slot->stack_top);
    size_t count = MIN(arrlenu(recording->native), UINT16_MAX);
    arrsetlen(recording->native_ids, count);
    space_frames(image, space, recording->native, count, recording->native_ids);
    is_whole &= count < UINT16_MAX;
    stack_id stack =
        look_merge(image, &(struct wire_walk){.count = (uint16_t)count,
                                              .end = is_whole ? WIRE_WALK_ROOT : WIRE_WALK_BROKEN});
    struct profile *profile = recording->profile;
    return count ? stack
                 : profile_stack(profile, stack, profile_marker(profile, MARKER_NATIVE_CUT));
}

static void name_thread(struct image *image, uint32_t index, struct wire_thread id)
{
    struct remote_python *python = image->remote_python;
    struct lane *lane = image_lane(image, index);
    struct thread *thread = image_thread(image, lane, id);
    char *name = remote_python_text(thread_name_of(python->layout, &python->chain));
    if (!name && python->chain.depth && id.tid == (uint32_t)image->peer->hello.pid)
        name = xstrdup(PYTHON_MAIN_THREAD);
    if (!name)
        return;
    free(lane->python_name);
    lane->python_name = name;
    thread->name = profile_string(image->recording->profile, name);
    thread->changed = true;
}

static void take_call(const struct wait_slot *slot, struct blocked *blocked)
{
    blocked->kind = slot->kind % WAIT_KINDS;
    blocked->registers.value[ARCH_PC] = slot->pc;
    blocked->registers.value[ARCH_SP] = slot->sp;
    blocked->registers.value[ARCH_FP] = slot->fp;
    blocked->registers.valid = 1U << ARCH_FP | 1U << ARCH_SP | 1U << ARCH_PC;
}

static bool has_stayed(int pid, int tid, const struct blocked *before, uint64_t runs)
{
    struct blocked after;
    if (runs)
        return blocked_runs(pid, tid) == runs && blocked_read(pid, tid, &after);
    return blocked_read(pid, tid, &after) &&
           after.registers.value[ARCH_SP] == before->registers.value[ARCH_SP];
}

struct look look_at(struct image *image, uint32_t index)
{
    const struct peer *peer = image->peer;
    const struct shared_slot *slot = &peer->shared->slots[index];
    const struct wire_interpreter *interpreter = &image->python.interpreter;
    struct wire_thread id = {slot->tid, slot->serial};
    int tid = peer_outer_tid(peer, id.tid);
    struct look look = {.since_ns = slot->wait.since_ns};
    struct blocked blocked;
    look.runs = look.since_ns ? 0 : blocked_runs(peer->pid, tid);
    look.is_running = !blocked_read(peer->pid, tid, &blocked);
    struct remote_python *python = look_python(image);
    if (look.since_ns)
        take_call(&slot->wait, &blocked);
    else if (blocked.lock >= interpreter->runtime_start && blocked.lock < interpreter->runtime_end)
        blocked.kind = WAIT_GIL;
    /* A thread that has been woken from a lock still waits until it runs. A read may be all work.
     */
    look.is_running &= !look.since_ns || blocked.kind == WAIT_IO;

    image_thread(image, image_lane(image, index), id);
    if (python->layout && remote_python_follow(python, slot->wait.self)) {
        name_thread(image, index, id);
        char *task = remote_tasks_running(python);
        look.task = task ? profile_string(image->recording->profile, task) : 0;
        free(task);
    }
    look.kind = blocked.kind;
    look.holds_gil = python->chain.holds_gil && (look.is_running || look.kind != WAIT_GIL);
    stack_id stack = read_stack(image, &slot->wait, &blocked.registers);
    bool is_sound = look.since_ns
                        ? slot->wait.since_ns == look.since_ns
                        : look.is_running || has_stayed(peer->pid, tid, &blocked, look.runs);
    look.stack = is_sound ? stack : 0;
    return look;
}
