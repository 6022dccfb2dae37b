#include "signal/guard.h"

#include "signal/arch.h"

static _Thread_local uintptr_t resume;

bool guard_run(void (*work)(void *), void *argument)
{
    uintptr_t outer = resume;
    bool finished = arch_call(work, argument, &resume);
    resume = outer;
    return finished;
}

bool guard_recover(const siginfo_t *info, ucontext_t *context)
{
    /* A code above 0 comes from the processor; the others were sent by a process. */
    if (!resume || info->si_code <= 0)
        return false;
    arch_abandon(context, resume);
    return true;
}
