/* The ways out that run no exit handlers. */
#include <stdlib.h>
#include <unistd.h>

#include "hooks/hook.h"
#include "process.h"

HOOK_REAL(_exit);
HOOK_REAL(daemon);

HOOK void _exit(int status)
{
    process_exit();
    REAL(_exit)(status);
    __builtin_unreachable();
}

HOOK void _Exit(int status)
{
    _exit(status);
}

/* Its parent leaves through libc's own _exit. */
HOOK int daemon(int keeps_folder, int keeps_streams)
{
    process_ends_at_fork = true;
    int result = REAL(daemon)(keeps_folder, keeps_streams);
    process_ends_at_fork = false;
    return result;
}
