/* What the kernel says of a thread that does not run. */
#ifndef PYSHIM_CAPTURE_BLOCKED_H
#define PYSHIM_CAPTURE_BLOCKED_H

#include "pyshim/wire_wait.h"

struct blocked {
    enum wait_kind kind;
    uint64_t lock;                   /* a futex's address, or 0 */
    struct wire_registers registers; /* none is valid where ptrace is forbidden */
};

/* False if the thread runs, is ready to, or is gone. */
bool blocked_read(int pid, int tid, struct blocked *blocked);

/* A number that changes whenever the thread has run; 0 if the kernel keeps none. */
uint64_t blocked_runs(int pid, int tid);

#endif
