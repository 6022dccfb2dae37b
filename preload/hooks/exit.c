/* The ways out that run no exit handlers. */
#include <fcntl.h>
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

/* With libc's own, the parent would leave by an _exit that no hook sees, as if it had been killed.
 */
HOOK int daemon(int keeps_folder, int keeps_streams)
{
    pid_t child = fork();
    if (child > 0)
        _exit(0);
    if (child < 0 || setsid() < 0)
        return -1;
    if (!keeps_folder)
        (void)!chdir("/");
    if (keeps_streams)
        return 0;
    int null = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; null >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    if (null > STDERR_FILENO)
        close(null);
    return null < 0 ? -1 : 0;
}
