/* Switches the sampling of allocations on. */
#ifndef PYSHIM_MEMORY_MEMORY_H
#define PYSHIM_MEMORY_MEMORY_H

/* Once, when the process is being sampled. Says why if it cannot. */
void memory_start(void);

/* In a forked child that is being sampled. What it inherits stays its parent's. */
void memory_restart(void);

#endif
