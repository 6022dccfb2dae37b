#include "signal/python_chain.h"

#include <pthread.h>

#include "signal/python_object.h"
#include "signal/state.h"

/* They bound the time of a walk. */
#define DEPTH_MAX (1U << 20)
#define STATES_MAX (1 << 17)

#define NESTED_INTERPRETERS_MAX 8
#define OWNED_BY_THREAD 0

/* False on a cycle, or at the limit. */
static inline bool push(struct python_chain *chain, uintptr_t frame, uintptr_t anchor)
{
    uint32_t depth = chain->depth;
    if (frame == chain->cycle || frame % sizeof(uintptr_t) || depth == DEPTH_MAX)
        return false;
    if (!(depth & (depth - 1)))
        chain->cycle = frame;
    struct python_link *link = python_chain_link(chain, depth);
    /* The frames before the gap need the anchor of their run, if it starts within the gap. */
    if (depth >= WIRE_PYTHON_MAX && !chain->links[PYTHON_HALF - 1].anchor)
        chain->links[PYTHON_HALF - 1].anchor = link->anchor;
    *link = (struct python_link){frame, anchor};
    chain->depth = depth + 1;
    return true;
}

static void end_run(struct python_chain *chain, uintptr_t anchor)
{
    if (chain->depth && !python_chain_link(chain, chain->depth - 1)->anchor)
        python_chain_link(chain, chain->depth - 1)->anchor = anchor;
}

/* Up to 3.10. */
static bool follow_objects(struct python_chain *chain, const struct python_layout *layout,
                           uintptr_t frame)
{
    bool is_suspended = false;
    for (; frame; frame = peek_word(frame, layout->frame_previous)) {
        is_suspended = layout->minor == 10 ? peek_int(frame, layout->frame_stack) >= 0
                                           : peek_word(frame, layout->frame_stack) != 0;
        if (!push(chain, frame, is_suspended ? WIRE_ANCHOR_SUSPENDED : 0))
            return false;
    }
    /* 3.9, and for a moment 3.10, does not link such a generator to its callers. */
    if (is_suspended && layout->minor >= 9 &&
        peek_word(python_chain_link(chain, chain->depth - 1)->frame, layout->frame_generator))
        chain->is_whole = false;
    return true;
}

/* From 3.11 on: the frames before `stop`. From 3.12 on, a call of the evaluation loop links in an
 * entry frame on its own stack. */
static bool follow_frames(struct python_chain *chain, const struct python_layout *layout,
                          uintptr_t frame, uintptr_t stop)
{
    unsigned entry_owner = layout->frame_entry_owner ? layout->frame_entry_owner : UINT8_MAX + 1;
    for (uint32_t left = 2 * DEPTH_MAX; frame != stop; left--) {
        if (!frame || !left)
            return false;
        if (peek_byte(frame, layout->frame_owner) >= entry_owner)
            end_run(chain, frame);
        else if (!push(chain, frame, 0))
            return false;
        frame = peek_word(frame, layout->frame_previous);
    }
    return true;
}

/* 3.12 publishes a function's frame before the link to its caller. A stale link may pass over a
 * generator to the frame that resumed it, which alone has a return offset. */
static bool skips_generator(const struct python_chain *chain, const struct python_layout *layout)
{
    return layout->frame_return_offset && chain->depth >= 2 && !chain->links[0].anchor &&
           peek_byte(chain->links[0].frame, layout->frame_owner) == OWNED_BY_THREAD &&
           peek_byte(chain->links[1].frame, layout->frame_return_offset);
}

/* In 3.11 and 3.12 each call of the loop has a cframe, which it publishes before filling it in.
 * Each run must therefore lead exactly to the next one, and the last to the root. */
static bool follow_cframes(struct python_chain *chain, const struct python_layout *layout,
                           uintptr_t state)
{
    uintptr_t cframe = peek_word(state, layout->state_cframe);
    uintptr_t root = state + layout->state_root_cframe;
    uintptr_t frame = peek_word(cframe, layout->cframe_frame);
    for (uint32_t left = DEPTH_MAX; cframe != root; left--) {
        uintptr_t outer = peek_word(cframe, layout->cframe_previous);
        if (!outer || outer == cframe || !left)
            return false;
        uintptr_t stop = peek_word(outer, layout->cframe_frame);
        uint32_t depth = chain->depth;
        if (!follow_frames(chain, layout, frame, stop))
            return false;
        if (chain->depth > depth) {
            const struct python_link *last = python_chain_link(chain, chain->depth - 1);
            if (layout->frame_is_entry ? !peek_byte(last->frame, layout->frame_is_entry)
                                       : !last->anchor)
                return false;
            end_run(chain, cframe);
        }
        cframe = outer;
        frame = stop;
    }
    /* A generator that passes a throw() on is linked in even where no loop runs. */
    return follow_frames(chain, layout, frame, 0) && !skips_generator(chain, layout);
}

static bool follow_state(struct python_chain *chain, const struct python_layout *layout,
                         uintptr_t state)
{
    if (layout->state_cframe)
        return follow_cframes(chain, layout, state);
    uintptr_t frame = peek_word(state, layout->state_frame);
    return layout->minor <= 10 ? follow_objects(chain, layout, frame)
                               : follow_frames(chain, layout, frame, 0);
}

/* The handler's only way into the interpreter's code. */
__attribute__((noinline)) static uintptr_t ask_interpreter(python_accessor accessor,
                                                           uintptr_t argument)
{
    return accessor(argument);
}

static bool is_active(const struct python_runtime *runtime, uintptr_t state)
{
    const struct python_layout *layout = &runtime->layout;
    if (!layout->state_status)
        return ask_interpreter(runtime->gil_holder, 0) == state;
    return peek_int(state, layout->state_status) >> layout->state_active_bit & 1;
}

/* Up to 3.12 a subinterpreter's first thread state keeps its creator's id, whoever runs it. */
static bool is_own(const struct thread *thread, uintptr_t state, bool is_in_main, uintptr_t self)
{
    const struct python_runtime *runtime = &thread->python.runtime;
    const struct python_layout *layout = &runtime->layout;
    if (is_in_main || !layout->state_cframe)
        return peek_word(state, layout->state_thread_id) == self;
    uintptr_t cframe = peek_word(state, layout->state_cframe);
    return cframe >= thread->native.frames[0].sp && cframe < thread->stack_top;
}

/* The thread's state in each interpreter, innermost first: the active one, then the newest. */
static size_t search_states(const struct thread *thread, uintptr_t *states, uintptr_t self)
{
    const struct python_runtime *runtime = &thread->python.runtime;
    size_t count = 0;
    int left = STATES_MAX;
    for (uintptr_t next = ask_interpreter(runtime->first_interpreter, 0); next && left > 0;
         left--) {
        uintptr_t state = ask_interpreter(runtime->first_state, next);
        next = ask_interpreter(runtime->next_interpreter, next);
        for (; state && left > 0; left--, state = ask_interpreter(runtime->next_state, state))
            if (count < NESTED_INTERPRETERS_MAX && is_own(thread, state, !next, self))
                states[count++] = state;
    }
    for (size_t i = 1; i < count; i++)
        if (is_active(runtime, states[i])) {
            uintptr_t active = states[i];
            states[i] = states[0];
            states[0] = active;
        }
    return count;
}

static size_t find_states(const struct thread *thread, uintptr_t *states)
{
    const struct python_runtime *runtime = &thread->python.runtime;
    uintptr_t self = (uintptr_t)pthread_self();
    uintptr_t interpreter = ask_interpreter(runtime->first_interpreter, 0);
    if (!interpreter)
        return 0;
    /* During shutdown the short way gives a daemon thread a state that has been freed. */
    if (!runtime->own_state || !(int)ask_interpreter(runtime->is_initialized, 0) ||
        ask_interpreter(runtime->next_interpreter, interpreter))
        return search_states(thread, states, self);
    states[0] = ask_interpreter(runtime->own_state, 0);
    if (!states[0] || peek_word(states[0], runtime->layout.state_thread_id) != self)
        return 0;
    return 1;
}

bool python_chain_follow(struct thread *thread)
{
    struct python_chain *chain = &thread->python.chain;
    const struct python_runtime *runtime = &thread->python.runtime;
    uintptr_t states[NESTED_INTERPRETERS_MAX];
    size_t count = find_states(thread, states);
    if (!count)
        return true;
    chain->state = states[0];
    chain->holds_gil = is_active(runtime, states[0]);
    for (size_t i = 0; i < count; i++)
        if (!follow_state(chain, &runtime->layout, states[i])) {
            chain->is_whole = false;
            return chain->depth == DEPTH_MAX;
        }
    return true;
}
