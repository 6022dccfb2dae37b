#include "signal/python_walk.h"

#include "signal/guard.h"
#include "signal/python_frames.h"
#include "signal/state.h"

/* A trace of 3.13's JIT inlines calls up to this deep. */
#define TRACE_DEPTH 5

/* The first sample in a new library is cold, so it has just made its ring describe the modules. */
static bool has_runtime(struct thread *thread)
{
    struct python_state *python = &thread->python;
    uint32_t generation = atomic_load_explicit(&shim.modules.generation, memory_order_relaxed);
    enum python_finding finding = python->runtime.finding;
    bool may_have_come =
        finding == PYTHON_ABSENT &&
        (python->module_count != thread->modules.count || python_runtime_was_seen());
    if (may_have_come || python->generation != generation || finding == PYTHON_MISMATCH) {
        python->generation = generation;
        python->module_count = thread->modules.count;
        python->sent_count = 0;
        python_runtime_find(&python->runtime);
    }
    return python->runtime.finding == PYTHON_READY;
}

/* Compiled code does not keep its frame's instruction pointer current. 3.13 does not say when it
 * runs, so there it is enough that the innermost frames have some. */
static bool runs_compiled(const struct python_state *python)
{
    const struct python_layout *layout = &python->runtime.layout;
    const struct python_chain *chain = &python->chain;
    if (layout->state_executor)
        return peek_word(chain->state, layout->state_executor);
    for (uint32_t i = 0; layout->code_executors && i < TRACE_DEPTH && i < chain->depth; i++) {
        if (peek_word(peek_word(chain->links[i].frame, layout->frame_code), layout->code_executors))
            return true;
        if (chain->links[i].anchor)
            break;
    }
    return false;
}

static struct python_seen see(const struct python_layout *layout, struct python_link link)
{
    return (struct python_seen){peek_word(link.frame, layout->frame_code), link.anchor,
                                peek_int(link.frame, layout->frame_instruction)};
}

/* How many of the outermost frames are as in the last sample. Never the innermost. */
static uint32_t count_shared(struct python_state *python)
{
    uint64_t deaths = atomic_load_explicit(&python_all_deaths, memory_order_relaxed);
    uint32_t depth = python->chain.depth;
    uint32_t most = depth - 1 < python->sent_count ? depth - 1 : python->sent_count;
    if (deaths != python->deaths || !depth || depth >= WIRE_PYTHON_MAX)
        most = 0;
    python->deaths = deaths;
    const struct python_link *link = python->chain.links + (most ? depth : 0);
    const struct python_seen *seen = python->seen;
    for (; seen < python->seen + most; seen++) {
        struct python_seen now = see(&python->runtime.layout, *--link);
        if (now.code != seen->code || now.position != seen->position || now.anchor != seen->anchor)
            break;
    }
    return (uint32_t)(seen - python->seen);
}

static bool describe_frames(struct thread *thread, const struct wire_walk *walk)
{
    struct python_state *python = &thread->python;
    const struct python_layout *layout = &python->runtime.layout;
    for (uint32_t i = 0; i < walk->count - walk->shared; i++) {
        struct python_link link =
            *python_chain_link(&python->chain, i < PYTHON_HALF ? i : i + walk->omitted);
        uintptr_t code = peek_reference(layout, link.frame, layout->frame_code);
        uint32_t instruction = instruction_of(layout, link.frame, code);
        int slot =
            python_code_slot(&python->codes, &python->runtime, &thread->ring, code, instruction);
        if (slot < 0) {
            python->has_no_room = slot == PYTHON_CODE_NO_ROOM;
            return false;
        }
        python->frames[i] = (struct wire_python_frame){(uint32_t)slot, instruction, link.anchor};
        python->seen[walk->count - 1 - i] = see(layout, link);
    }
    if (walk->count && runs_compiled(python)) {
        python->frames[0].instruction = WIRE_NO_INSTRUCTION;
        python->seen[walk->count - 1].code = 0;
    }
    return true;
}

/* Sets `walk` only once all is known to be sound. */
static void walk_guarded(void *argument)
{
    struct thread *thread = argument;
    struct python_state *python = &thread->python;
    if (!python_chain_follow(thread))
        return;
    uint32_t depth = python->chain.depth;
    uint32_t count = depth < WIRE_PYTHON_MAX ? depth : WIRE_PYTHON_MAX;
    struct wire_walk walk = {
        .count = count,
        .cut_at = PYTHON_HALF,
        .omitted = depth - count,
        .end = python->chain.is_whole ? WIRE_WALK_ROOT : WIRE_WALK_BROKEN,
        .shared = count_shared(python),
    };
    python->codes.sample++;
    for (uint32_t redefinitions = python->codes.redefinitions;; walk.shared = 0) {
        if (!describe_frames(thread, &walk))
            return;
        /* A slot that has been given away may be one that a shared frame names. */
        if (!walk.shared || python->codes.redefinitions == redefinitions)
            break;
    }
    python->walk = walk;
    atomic_signal_fence(memory_order_seq_cst);
    python_name_describe(thread);
    if (shim.wants_wall && python_task_describe(thread))
        python->walk.flags = WIRE_PYTHON_IN_TASK;
}

bool python_walk(struct thread *thread)
{
    struct python_state *python = &thread->python;
    if (!has_runtime(thread)) {
        python->walk = (struct wire_walk){.end = WIRE_WALK_ROOT};
        return true;
    }
    struct python_chain *chain = &python->chain;
    chain->depth = 0;
    chain->is_whole = true;
    chain->holds_gil = false;
    chain->state = chain->cycle = 0;
    python->has_no_room = false;
    python->walk = (struct wire_walk){.end = WIRE_WALK_BROKEN};
    guard_run(walk_guarded, thread);
    python->sent_count = python->walk.count;
    python->walk.flags |= chain->holds_gil ? WIRE_PYTHON_HOLDS_GIL : 0;
    return !python->has_no_room;
}
