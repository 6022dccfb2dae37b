#include "signal/python_chain.h"

#include <pthread.h>

#include "signal/python_frames.h"
#include "signal/state.h"

#define NESTED_INTERPRETERS_MAX 8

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
