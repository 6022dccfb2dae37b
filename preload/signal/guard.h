/* Reads memory that may not be there. */
#ifndef PYSHIM_SIGNAL_GUARD_H
#define PYSHIM_SIGNAL_GUARD_H

#include <signal.h>
#include <stdbool.h>

/* Calls work(argument), and returns false if it was abandoned at a SIGSEGV or SIGBUS.
 * Guards nest, and make no system call. */
bool guard_run(void (*work)(void *), void *argument);

/* For the fault handler. If the fault is a guarded one, arranges that the handler's return
 * resumes in guard_run, and returns true. */
bool guard_recover(const siginfo_t *info, ucontext_t *context);

#endif
