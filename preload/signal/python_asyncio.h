/* Finds an asyncio loop and its running task, from CPython 3.11 on, in the handler or the reader.
 *
 * No header describes a task. In Modules/_asynciomodule.c it starts with its loop, and has its
 * coroutine, its name and its context in a row. From 3.14 on a list node follows those. */
#ifndef PYSHIM_SIGNAL_PYTHON_ASYNCIO_H
#define PYSHIM_SIGNAL_PYTHON_ASYNCIO_H

#include "signal/python_attribute.h"
#include "signal/python_frames.h"

/* The functions that run a loop. The second also serves one that is not Python's, such as uvloop.
 */
#define ASYNCIO_RUN_FOREVER "BaseEventLoop.run_forever"
#define ASYNCIO_RUNNER "Runner.run"

/* From then on the thread state has the running loop, the running task and a list of tasks. */
#define ASYNCIO_IN_STATE_MINOR 14

#define ASYNCIO_TASK_WORDS_MAX 24
#define ASYNCIO_STATE_WORDS_MAX 512

struct asyncio_loop {
    uintptr_t object;
    uintptr_t globals; /* of one of asyncio's modules */
    uint32_t runner;   /* the frame that runs it, counted from the leaf */
};

/* Whether a file is in asyncio's folder: a program may have a Runner.run of its own. */
static inline bool asyncio_has_file(struct python_text file)
{
    static const char folder[] = "asyncio/";
    size_t matched = 0;
    for (size_t i = 0; i < file.shape.length && folder[matched]; i++) {
        char letter = (char)peek_byte((uintptr_t)file.data, (ptrdiff_t)(i * file.shape.width));
        matched = letter == folder[matched] ? matched + 1 : letter == folder[0];
    }
    return !folder[matched];
}

/* Its object is 0 unless the frame runs a loop. */
static inline struct asyncio_loop asyncio_loop_in(const struct python_layout *layout,
                                                  const struct python_chain *chain, uint32_t runner)
{
    uintptr_t frame = chain->links[runner].frame;
    uintptr_t code = peek_reference(layout, frame, layout->frame_code);
    uintptr_t name = peek_word(code, layout->code_name);
    uintptr_t self = peek_reference(layout, frame, layout->frame_locals);
    uintptr_t globals = peek_word(frame, layout->frame_globals);
    if (str_is(layout, name, ASYNCIO_RUN_FOREVER))
        return (struct asyncio_loop){self, globals, runner};
    if (str_is(layout, name, ASYNCIO_RUNNER) && self)
        return (struct asyncio_loop){attribute_of(layout, self, "_loop"), globals, runner};
    return (struct asyncio_loop){0};
}

/* A global of asyncio.tasks, or 0. */
static inline uintptr_t asyncio_global(const struct python_layout *layout, struct asyncio_loop loop,
                                       const char *name)
{
    uintptr_t module = look_up(layout, peek_word(loop.globals, layout->dict_keys), 0, "tasks");
    uintptr_t globals = module ? peek_word(module, layout->object_bytes) : 0;
    return globals ? look_up(layout, peek_word(globals, layout->dict_keys), 0, name) : 0;
}

/* The place in a thread state that holds the running loop, or 0. */
static inline uintptr_t asyncio_loop_field(uintptr_t state, struct asyncio_loop loop)
{
    for (ptrdiff_t at = 0; at < ASYNCIO_STATE_WORDS_MAX * WORD; at += WORD)
        if (peek_word(state, at) == loop.object)
            return state + at;
    return 0;
}

/* Before 3.14, the dict that leads from each loop to its running task. */
static inline uintptr_t asyncio_running_tasks(const struct python_layout *layout,
                                              struct asyncio_loop loop)
{
    return layout->minor < ASYNCIO_IN_STATE_MINOR ? asyncio_global(layout, loop, "_current_tasks")
                                                  : 0;
}

static inline uintptr_t asyncio_running_task(const struct python_layout *layout, uintptr_t state,
                                             struct asyncio_loop loop, uintptr_t running)
{
    if (!running) {
        uintptr_t field =
            layout->minor >= ASYNCIO_IN_STATE_MINOR ? asyncio_loop_field(state, loop) : 0;
        return field ? peek_word(field, WORD) : 0;
    }
    /* An entry is a hash, a key and a value. The latest comes last. */
    uintptr_t keys = peek_word(running, layout->dict_keys);
    uintptr_t entries = keys + layout->keys_indices + index_bytes(layout, keys);
    uintptr_t count = peek_word(keys, layout->keys_count);
    for (uintptr_t i = 1; i <= count && i <= ATTRIBUTES_MAX; i++)
        if (peek_word(entries + (count - i) * 3 * WORD, WORD) == loop.object)
            return peek_word(entries + (count - i) * 3 * WORD, 2 * WORD);
    return 0;
}

/* The name of the loop's running task. 0 unless its coroutine is among the chain's frames. */
static inline uintptr_t asyncio_running_name(const struct python_layout *layout,
                                             const struct python_chain *chain,
                                             struct asyncio_loop loop, uintptr_t running)
{
    uintptr_t task = asyncio_running_task(layout, chain->state, loop, running);
    for (uint32_t i = loop.runner; task && i-- > 0;) {
        uintptr_t frame = chain->links[i].frame;
        if (peek_byte(frame, layout->frame_owner) == OWNED_BY_THREAD)
            continue;
        for (ptrdiff_t at = layout->object_bytes; at < ASYNCIO_TASK_WORDS_MAX * WORD; at += WORD)
            if (peek_word(task, at) == frame - layout->generator_frame)
                return peek_word(task, at + WORD);
    }
    return 0;
}

/* From 3.12 on, a task that was given no name has only its number until someone asks. 0 for a str.
 */
static inline uint32_t asyncio_name_number(const struct python_layout *layout, uintptr_t name)
{
    return python_object_is(layout, name, "int") ? (uint32_t)peek_int(name, layout->long_digits)
                                                 : 0;
}

#endif
