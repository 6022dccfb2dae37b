/* No header describes a task. In Modules/_asynciomodule.c it starts with its loop, and has its
 * coroutine, its name and its context in a row. From 3.14 on a list node follows those. */
#include "capture/remote_tasks.h"

#include "base/containers.h"

#define TASKS_MAX (1 << 20)
#define TASK_WORDS_MAX 24
#define STATE_WORDS_MAX 512
#define COROUTINE_TO_NODE (3 * WORD)
#define FIRST_LISTING_MINOR 14

/* The second also serves a loop that is not written in Python, such as uvloop. */
const char *const remote_tasks_runners[] = {"BaseEventLoop.run_forever", "Runner.run", NULL};

struct loop {
    uintptr_t object;
    uintptr_t globals; /* of one of asyncio's modules */
};

static struct loop find_loop(struct remote_python *python)
{
    const struct python_layout *layout = python->layout;
    for (uint32_t i = 0; i < python->chain.depth && i < WIRE_PYTHON_MAX; i++) {
        uintptr_t frame = python->chain.links[i].frame;
        uintptr_t name =
            peek_word(peek_reference(layout, frame, layout->frame_code), layout->code_name);
        uintptr_t self = peek_reference(layout, frame, layout->frame_locals);
        uintptr_t globals = peek_word(frame, layout->frame_globals);
        if (str_is(layout, name, remote_tasks_runners[0]))
            return (struct loop){self, globals};
        if (str_is(layout, name, remote_tasks_runners[1]) &&
            (self = attribute_of(layout, self, "_loop")))
            return (struct loop){self, globals};
    }
    return (struct loop){0};
}

static uintptr_t global_of(const struct python_layout *layout, uintptr_t globals, const char *name)
{
    return look_up(layout, peek_word(globals, layout->dict_keys), 0, name);
}

static void add_task(uintptr_t field, struct remote_task **list)
{
    arrput(*list, ((struct remote_task){peek_word(field, 0), peek_word(field, WORD)}));
}

static ptrdiff_t coroutine_offset(const struct python_layout *layout, uintptr_t task)
{
    for (ptrdiff_t at = layout->object_bytes; at < TASK_WORDS_MAX * WORD; at += WORD)
        if (remote_python_is(layout, peek_word(task, at), "coroutine"))
            return at;
    return 0;
}

/* Up to 3.13 the tasks of all loops are in a WeakSet of asyncio.tasks. */
static struct remote_task *list_set(const struct python_layout *layout, struct loop loop)
{
    uintptr_t globals = peek_word(global_of(layout, loop.globals, "tasks"), layout->object_bytes);
    uintptr_t weak_set =
        global_of(layout, globals, layout->minor == 11 ? "_all_tasks" : "_scheduled_tasks");
    uintptr_t set = weak_set ? attribute_of(layout, weak_set, "data") : 0;
    uintptr_t table = peek_word(set, layout->set_table);
    uintptr_t mask = peek_word(set, layout->set_mask);
    struct remote_task *list = NULL;
    ptrdiff_t offset = 0;
    for (uintptr_t i = 0; i <= mask && i < 4 * TASKS_MAX; i++, table += 2 * WORD) {
        /* An entry is a key and its hash, which is -1 where one was removed. */
        if (!peek_word(table, 0) || peek_word(table, WORD) == UINTPTR_MAX)
            continue;
        uintptr_t task = peek_word(peek_word(table, 0), layout->weak_object);
        if (peek_word(task, layout->object_bytes) != loop.object)
            continue;
        offset = offset ? offset : coroutine_offset(layout, task);
        if (offset)
            add_task(task + offset, &list);
    }
    return list;
}

/* The thread state has the running loop, and a circular list of the thread's tasks near it. */
static struct remote_task *list_nodes(const struct python_layout *layout, uintptr_t state,
                                      struct loop loop)
{
    uintptr_t head = 0;
    for (ptrdiff_t at = 0; !head && at < STATE_WORDS_MAX * WORD; at += WORD)
        if (peek_word(state, at) == loop.object)
            head = state + at + layout->loop_to_tasks;
    struct remote_task *list = NULL;
    for (uintptr_t previous = head, node = peek_word(head, 0);
         node != head && peek_word(node, WORD) == previous && arrlen(list) < TASKS_MAX;
         previous = node, node = peek_word(node, 0))
        add_task(node - COROUTINE_TO_NODE, &list);
    return list;
}

struct remote_task *remote_tasks_list(struct remote_python *python)
{
    const struct python_layout *layout = python->layout;
    struct loop loop = layout->generator_frame ? find_loop(python) : (struct loop){0};
    if (!loop.object)
        return NULL;
    return layout->minor >= FIRST_LISTING_MINOR ? list_nodes(layout, python->chain.state, loop)
                                                : list_set(layout, loop);
}

/* The coroutine or generator that `object` is or drives, or 0. */
static uintptr_t generator_of(const struct python_layout *layout, uintptr_t object)
{
    if (remote_python_is(layout, object, "coroutine") ||
        remote_python_is(layout, object, "generator"))
        return object;
    return remote_python_is(layout, object, "async_generator_asend") ||
                   remote_python_is(layout, object, "coroutine_wrapper")
               ? peek_word(object, layout->object_bytes)
               : 0;
}

/* What a frame awaits is on top of its stack; from 3.15 on, under one more entry. */
static uintptr_t awaited_by(const struct python_layout *layout, uintptr_t frame)
{
    uintptr_t top = layout->minor >= FIRST_LISTING_MINOR
                        ? peek_word(frame, layout->frame_top)
                        : frame + layout->frame_locals + peek_int(frame, layout->frame_top) * WORD;
    return generator_of(layout,
                        peek_reference(layout, top, layout->minor >= 15 ? -2 * WORD : -WORD));
}

static bool is_awaiting(const struct python_layout *layout, uintptr_t generator)
{
    return (int8_t)peek_byte(generator, layout->generator_state) == layout->generator_awaits;
}

bool remote_tasks_follow(struct remote_python *python, struct remote_task task)
{
    const struct python_layout *layout = python->layout;
    uintptr_t frames[PYTHON_HALF];
    uint32_t depth = 0;
    uintptr_t next = generator_of(layout, task.coroutine);
    for (; next && depth < PYTHON_HALF && is_awaiting(layout, next); depth++) {
        frames[depth] = next + layout->generator_frame;
        next = awaited_by(layout, frames[depth]);
    }
    for (uint32_t i = 0; i < depth; i++)
        python->chain.links[i] = (struct python_link){frames[depth - 1 - i], 0};
    python->chain.depth = depth;
    python->chain.is_whole = true;
    return depth > 0;
}

/* From 3.12 on, a task that was given no name has only its number until someone asks. */
char *remote_tasks_name(const struct python_layout *layout, struct remote_task task)
{
    if (remote_python_is(layout, task.name, "int"))
        return xasprintf("Task-%d", peek_int(task.name, layout->long_digits));
    char *name = remote_python_is(layout, task.name, "str")
                     ? remote_python_text(python_text_of(layout, task.name))
                     : NULL;
    return name ? name : xstrdup("Task");
}
