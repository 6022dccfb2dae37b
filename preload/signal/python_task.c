#include "signal/python_task.h"

#include "signal/python_asyncio.h"
#include "signal/state.h"

/* The outermost frame that may run a loop, counted from the leaf; or the chain's depth. */
static uint32_t find_runner(const struct python_state *python)
{
    uint32_t depth = python->chain.depth;
    const uintptr_t *runners = python->codes.runners;
    uintptr_t mask = ~(uintptr_t)python->runtime.layout.reference_tag_mask;
    for (uint32_t i = 0; (runners[0] || runners[1]) && depth <= WIRE_PYTHON_MAX && i < depth; i++)
        if ((python->seen[i].code & mask) == runners[0] ||
            (python->seen[i].code & mask) == runners[1])
            return depth - 1 - i;
    return depth;
}

bool python_task_describe(struct thread *thread)
{
    struct python_state *python = &thread->python;
    const struct python_layout *layout = &python->runtime.layout;
    uint32_t runner = find_runner(python);
    if (runner == python->chain.depth || runner == 0)
        return false;
    struct asyncio_loop loop = asyncio_loop_in(layout, &python->chain, runner);
    if (!loop.object)
        return false;
    if (python->tasks.globals != loop.globals)
        python->tasks = (struct python_tasks){loop.globals, asyncio_running_tasks(layout, loop)};
    uintptr_t name = asyncio_running_name(layout, &python->chain, loop, python->tasks.running);
    if (!name)
        return false;
    uint32_t number = asyncio_name_number(layout, name);
    struct python_text text =
        number ? (struct python_text){.shape.width = 1} : python_text_of(layout, name);
    return text.shape.width && python_name_write(thread, WIRE_TASK_NAME, text, number);
}
