/* Finds asyncio's tasks in another process, from CPython 3.11 on. All of it needs a reading. */
#ifndef PYSHIM_CAPTURE_REMOTE_TASKS_H
#define PYSHIM_CAPTURE_REMOTE_TASKS_H

#include "capture/remote_python.h"

struct remote_task {
    uintptr_t coroutine, name;
};

/* The qualified names of the functions that run a loop, ended by NULL. */
extern const char *const remote_tasks_runners[];

/* The tasks of the loop that the chain's thread runs, as an stb_ds array. */
struct remote_task *remote_tasks_list(struct remote_python *python);

/* Sets the chain to the task's coroutines. False unless the task is suspended. */
bool remote_tasks_follow(struct remote_python *python, struct remote_task task);

/* To be freed. */
char *remote_tasks_name(const struct python_layout *layout, uintptr_t name);

/* The name of the task that the chain's thread is in, to be freed; or NULL. */
char *remote_tasks_running(const struct remote_python *python);

#endif
