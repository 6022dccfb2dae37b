/* What the signal hooks need of each other. */
#ifndef PYSHIM_HOOKS_SIGNAL_PARTS_H
#define PYSHIM_HOOKS_SIGNAL_PARTS_H

#include "hooks/hook.h"
#include "hooks/signals.h"
#include "signal/dispatch.h"

/* Programs still call the functions that libc's headers warn of. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

void signal_action_before_exec(void);
void signal_action_after_exec(void);

void signal_mask_start(bool blocked);
void signal_mask_end(void);
void signal_mask_before_exec(void);
void signal_mask_after_exec(void);

/* Whether the calling thread's mask is kept in part by us. Otherwise the kernel has all of it. */
bool signal_mask_is_ours(void);

void signal_stack_start(void *stack, size_t size);
void signal_stack_end(void);

#endif
