/* Starting another program. libc's functions call one another directly, so each needs a hook. */
#include <alloca.h>
#include <errno.h>
#include <spawn.h>
#include <stdarg.h>
#include <unistd.h>

#include "hooks/hook.h"
#include "hooks/signals.h"
#include "process.h"

HOOK_REAL(execve);
HOOK_REAL(execvpe);
HOOK_REAL(fexecve);
HOOK_REAL(posix_spawn);
HOOK_REAL(posix_spawnp);

static void before_exec(void)
{
    process_before_exec();
    signals_before_exec();
}

static int after_exec(int result)
{
    int saved = errno;
    signals_after_exec();
    process_after_exec();
    errno = saved;
    return result;
}

HOOK int execve(const char *path, char *const arguments[], char *const environment[])
{
    before_exec();
    return after_exec(REAL(execve)(path, arguments, environment));
}

HOOK int execvpe(const char *file, char *const arguments[], char *const environment[])
{
    before_exec();
    return after_exec(REAL(execvpe)(file, arguments, environment));
}

HOOK int fexecve(int fd, char *const arguments[], char *const environment[])
{
    before_exec();
    return after_exec(REAL(fexecve)(fd, arguments, environment));
}

HOOK int execv(const char *path, char *const arguments[])
{
    return execve(path, arguments, environ);
}

HOOK int execvp(const char *file, char *const arguments[])
{
    return execvpe(file, arguments, environ);
}

/* On the stack, because the caller may be a child of vfork. */
static int exec_list(__typeof__(execve) *exec, const char *path, const char *first, va_list rest,
                     bool has_environment)
{
    size_t count = 0;
    va_list counted;
    va_copy(counted, rest);
    for (const char *argument = first; argument; argument = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char **arguments = alloca((count + 1) * sizeof *arguments);
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(rest, char *);
    return exec(path, arguments, has_environment ? va_arg(rest, char **) : environ);
}

#define HOOK_EXEC_LIST(name, exec, has_environment)                                                \
    HOOK int name(const char *path, const char *first, ...)                                        \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = exec_list(exec, path, first, rest, has_environment);                          \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

HOOK_EXEC_LIST(execl, execve, false)
HOOK_EXEC_LIST(execle, execve, true)
HOOK_EXEC_LIST(execlp, execvpe, false)

#define HOOK_SPAWN(name)                                                                           \
    HOOK int name(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,       \
                  const posix_spawnattr_t *attributes, char *const arguments[],                    \
                  char *const environment[])                                                       \
    {                                                                                              \
        pid_t own;                                                                                 \
        pid_t *pid = child ? child : &own;                                                         \
        signals_before_exec();                                                                     \
        int failure = REAL(name)(pid, path, actions, attributes, arguments, environment);          \
        signals_after_exec();                                                                      \
        if (!failure)                                                                              \
            process_expect_child(*pid);                                                            \
        return failure;                                                                            \
    }

HOOK_SPAWN(posix_spawn)
HOOK_SPAWN(posix_spawnp)
