#include "hooks/signal_parts.h"

void signals_thread_start(void *stack, size_t size, bool blocked)
{
    signal_stack_start(stack, size);
    signal_mask_start(blocked);
}

void signals_thread_end(void)
{
    signal_mask_end();
    signal_stack_end();
}

void signals_before_exec(void)
{
    signal_action_before_exec(); /* first, since ignoring a signal discards a pending one */
    signal_mask_before_exec();
}

void signals_after_exec(void)
{
    signal_action_after_exec();
    signal_mask_after_exec();
}
