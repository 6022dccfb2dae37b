/* With --wall: tells the reader which asyncio task a sample fell in. */
#ifndef PYSHIM_SIGNAL_PYTHON_TASK_H
#define PYSHIM_SIGNAL_PYTHON_TASK_H

#include <stdbool.h>
#include <stdint.h>

struct thread;

/* What asyncio_running_tasks last gave, and for which loop's globals. */
struct python_tasks {
    uintptr_t globals, running;
};

/* Returns whether it has written the name of a task. Needs the guard and a sound walk. */
bool python_task_describe(struct thread *thread);

#endif
