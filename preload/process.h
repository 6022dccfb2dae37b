/* The life of a profiled process: start, fork, exec and exit. */
#ifndef PYSHIM_PROCESS_H
#define PYSHIM_PROCESS_H

#include <stdbool.h>

/* Joins or starts a run, once. The shim's constructor calls it, and so does any hook that needs
 * it earlier, from another library's constructor. */
void process_start(void);

/* False also in a child of vfork or of a raw clone, which sees its parent's state. */
bool process_is_profiled(void);

/* Keeps the reader from ending before the child `pid` has had time to greet it. */
void process_expect_child(int pid);

void process_before_exec(void);
void process_after_exec(void);

/* The run's first process waits here until its samples are on disk. Safe wherever _exit is, and
 * only the real _exit may follow. */
void process_exit(void);

#endif
