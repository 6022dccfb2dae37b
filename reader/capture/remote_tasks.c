#include "capture/remote_tasks.h"

#include "base/containers.h"
#include "signal/python_asyncio.h"

#define TASKS_MAX (1 << 20)
#define COROUTINE_TO_NODE (3 * WORD)
#define FIRST_STACK_POINTER_MINOR 14

const char *const remote_tasks_runners[] = {ASYNCIO_RUN_FOREVER, ASYNCIO_RUNNER, NULL};

static struct asyncio_loop find_loop(const struct remote_python *python)
{
    struct asyncio_loop loop = {0};
    for (uint32_t i = 0; python->layout->generator_frame && !loop.object &&
                         i < python->chain.depth && i < WIRE_PYTHON_MAX;
         i++)
        loop = asyncio_loop_in(python->layout, &python->chain, i);
    return loop;
}

static void add_task(uintptr_t field, struct remote_task **list)
{
    arrput(*list, ((struct remote_task){peek_word(field, 0), peek_word(field, WORD)}));
}

static ptrdiff_t coroutine_offset(const struct python_layout *layout, uintptr_t task)
{
    for (ptrdiff_t at = layout->object_bytes; at < ASYNCIO_TASK_WORDS_MAX * WORD; at += WORD)
        if (python_object_is(layout, peek_word(task, at), "coroutine"))
            return at;
    return 0;
}

/* Up to 3.13 the tasks of all loops are in a WeakSet of asyncio.tasks. */
static struct remote_task *list_set(const struct python_layout *layout, struct asyncio_loop loop)
{
    uintptr_t weak_set =
        asyncio_global(layout, loop, layout->minor == 11 ? "_all_tasks" : "_scheduled_tasks");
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
                                      struct asyncio_loop loop)
{
    uintptr_t field = asyncio_loop_field(state, loop);
    uintptr_t head = field ? field + layout->loop_to_tasks : 0;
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
    struct asyncio_loop loop = find_loop(python);
    if (!loop.object)
        return NULL;
    return layout->minor >= ASYNCIO_IN_STATE_MINOR ? list_nodes(layout, python->chain.state, loop)
                                                   : list_set(layout, loop);
}

/* The coroutine or generator that `object` is or drives, or 0. */
static uintptr_t generator_of(const struct python_layout *layout, uintptr_t object)
{
    if (python_object_is(layout, object, "coroutine") ||
        python_object_is(layout, object, "generator"))
        return object;
    return python_object_is(layout, object, "async_generator_asend") ||
                   python_object_is(layout, object, "coroutine_wrapper")
               ? peek_word(object, layout->object_bytes)
               : 0;
}

/* What a frame awaits is on top of its stack; from 3.15 on, under one more entry. */
static uintptr_t awaited_by(const struct python_layout *layout, uintptr_t frame)
{
    uintptr_t top = layout->minor >= FIRST_STACK_POINTER_MINOR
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

char *remote_tasks_name(const struct python_layout *layout, uintptr_t name)
{
    uint32_t number = asyncio_name_number(layout, name);
    if (number)
        return python_task_numbered(number);
    char *text = python_object_is(layout, name, "str")
                     ? remote_python_text(python_text_of(layout, name))
                     : NULL;
    return text ? text : xstrdup("Task");
}

char *remote_tasks_running(const struct remote_python *python)
{
    const struct python_layout *layout = python->layout;
    struct asyncio_loop loop = find_loop(python);
    uintptr_t name = loop.object ? asyncio_running_name(layout, &python->chain, loop,
                                                        asyncio_running_tasks(layout, loop))
                                 : 0;
    return name ? remote_tasks_name(layout, name) : NULL;
}
