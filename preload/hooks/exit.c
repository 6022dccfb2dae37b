/* The ways out that run no exit handlers. */
#include <stdlib.h>
#include <unistd.h>

#include "hooks/hook.h"
#include "process.h"

HOOK_REAL(_exit);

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
