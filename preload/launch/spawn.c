#include "launch/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launch/session.h"

#ifndef SYS_close_range
#define SYS_close_range 436 /* Linux 5.9; the same on every processor */
#endif

#define STACK_BYTES 16384

/* The two children share the program's memory, so they make raw system calls and run no hook. */
struct spawn {
    const char *reader;
    int listener, output;
    char **arguments, **environment;
    bool keeps;
    int error;
    _Alignas(16) char stacks[2][STACK_BYTES];
};

static void close_from(int first)
{
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
    /* Inherited descriptors are dense near 0, and the limit may be a billion. */
    for (int fd = first, misses = 0; misses < 1024; fd++)
        misses = syscall(SYS_close, fd) == 0 ? 0 : misses + 1;
}

static int become_reader(void *argument)
{
    struct spawn *spawn = argument;
    int listener = fcntl(spawn->listener, F_DUPFD, SESSION_OUTPUT_FD + 1);
    int output = fcntl(spawn->output, F_DUPFD, SESSION_OUTPUT_FD + 1);
    if (dup2(listener, SESSION_LISTENER_FD) >= 0 && dup2(output, SESSION_OUTPUT_FD) >= 0) {
        close_from(SESSION_OUTPUT_FD + 1);
        /* Holding the program's output open would keep a pipe from ending when it does. */
        for (int fd = 0; fd < SESSION_LISTENER_FD; fd++) {
            syscall(SYS_close, fd);
            syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);
        }
        syscall(SYS_execve, spawn->reader, spawn->arguments, spawn->environment);
    }
    spawn->error = errno;
    return 127;
}

/* Leaves the reader an orphan. Where an orphan would fall back to the program, this process
 * stays as its parent: with no exit signal and no exec, an ordinary wait does not see it. */
static int go_between(void *argument)
{
    struct spawn *spawn = argument;
    setsid();
    int reader =
        clone(become_reader, spawn->stacks[1] + STACK_BYTES, CLONE_VM | CLONE_VFORK, spawn);
    if (reader < 0) {
        spawn->error = errno;
    } else if (spawn->keeps || spawn->error) {
        close_from(0);
        syscall(SYS_wait4, reader, NULL, __WALL, NULL);
    }
    return 0;
}

static char **environment_without_preloads(void)
{
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char **environment = calloc(count + 1, sizeof *environment);
    for (size_t from = 0, to = 0; environment && from < count; from++)
        if (strncmp(environ[from], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            environment[to++] = environ[from];
    return environment;
}

static void run(struct spawn *spawn)
{
    uint64_t all = ~(uint64_t)0;
    uint64_t mask;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof mask);
    int child = clone(go_between, spawn->stacks[0] + STACK_BYTES,
                      spawn->keeps ? 0 : CLONE_VM | CLONE_VFORK, spawn);
    if (child < 0)
        spawn->error = errno;
    else if (!spawn->keeps)
        syscall(SYS_wait4, child, NULL, __WALL, NULL);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

bool spawn_reader(const char *reader, int listener, int output, struct launch_failure *failure)
{
    char root[16];
    snprintf(root, sizeof root, "%d", getpid());
    int is_subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);

    struct spawn spawn; /* no initializer, which would touch every page of the stacks */
    spawn.reader = reader;
    spawn.listener = listener;
    spawn.output = output;
    spawn.arguments = (char *[]){"pyshim", "collect", root, NULL};
    spawn.environment = environment_without_preloads();
    spawn.keeps = is_subreaper || getpid() == 1;
    spawn.error = spawn.environment ? 0 : ENOMEM;
    if (!spawn.error)
        run(&spawn);
    free(spawn.environment);
    return !spawn.error ||
           launch_fail(failure, "cannot start the reader %s: %s", reader, strerror(spawn.error));
}
