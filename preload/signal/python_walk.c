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

static bool describe_frames(struct thread *thread, uint32_t count, uint32_t omitted)
{
    struct python_state *python = &thread->python;
    const struct python_layout *layout = &python->runtime.layout;
    python->codes.sample++;
    for (uint32_t i = 0; i < count; i++) {
        struct python_link link =
            *python_chain_link(&python->chain, i < PYTHON_HALF ? i : i + omitted);
        uintptr_t code = peek_reference(layout, link.frame, layout->frame_code);
        uint32_t instruction = instruction_of(layout, link.frame, code);
        int slot =
            python_code_slot(&python->codes, &python->runtime, &thread->ring, code, instruction);
        if (slot < 0) {
            python->has_no_room = slot == PYTHON_CODE_NO_ROOM;
            return false;
        }
        python->frames[i] = (struct wire_python_frame){(uint32_t)slot, instruction, link.anchor};
    }
    if (count && runs_compiled(python))
        python->frames[0].instruction = WIRE_NO_INSTRUCTION;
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
    if (!describe_frames(thread, count, depth - count))
        return;
    python->walk = (struct wire_walk){
        .count = count,
        .cut_at = PYTHON_HALF,
        .omitted = depth - count,
        .end = python->chain.is_whole ? WIRE_WALK_ROOT : WIRE_WALK_BROKEN,
    };
    atomic_signal_fence(memory_order_seq_cst);
    python_name_describe(thread);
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
    python->walk.flags = chain->holds_gil ? WIRE_PYTHON_HOLDS_GIL : 0;
    return !python->has_no_room;
}
