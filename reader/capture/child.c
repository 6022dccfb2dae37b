#include "capture/child.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/containers.h"
#include "launch/environment.h"
#include "launch/session.h"

/* A shell's statuses for a command that cannot be run or found. */
enum {
    CANNOT_RUN = 126,
    NOT_FOUND = 127,
};

/* Shared with the child until it execs. */
struct outcome {
    struct output output;
    struct launch_failure failure;
};

static bool find_shim(const char *reader, char *shim, struct launch_failure *failure)
{
    static const char *const places[] = {"", "../lib/", "../lib64/", "../lib/x86_64-linux-gnu/"};
    int folder = (int)(lbasename(reader) - reader);
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        char *path = xasprintf("%.*s%s" SHIM_FILE_NAME, folder, reader, places[i]);
        bool found = realpath(path, shim) != NULL;
        free(path);
        if (found)
            return !strchr(shim, ':') ||
                   launch_fail(failure, "%s cannot be preloaded: its path has a colon", shim);
    }
    return launch_fail(failure, SHIM_FILE_NAME " is neither beside %s nor in ../lib", reader);
}

/* As execvp will search. Asked first, so that a mistyped command does not replace a capture. */
static bool is_runnable(const char *name)
{
    if (strchr(name, '/'))
        return access(name, X_OK) == 0;
    char path[PATH_MAX];
    bool found = environment_find(getenv("PATH") ?: "/bin:/usr/bin", name, true, path);
    errno = ENOENT;
    return found;
}

static int fail_to_run(const char *name, struct launch_failure *failure)
{
    int status = errno == ENOENT ? NOT_FOUND : CANNOT_RUN;
    launch_fail(failure, "cannot run %s: %m", name);
    return status;
}

/* The child starts the session, so that the capture's name has the command's own process id. */
static int become_command(char *const *command, struct outcome *outcome)
{
    struct launch_failure *failure = &outcome->failure;
    struct settings settings;
    struct session session;
    char reader[PATH_MAX];
    char shim[PATH_MAX];
    if (!is_runnable(*command))
        return fail_to_run(*command, failure);
    if (!realpath("/proc/self/exe", reader))
        return !launch_fail(failure, "cannot find this program through /proc: %m");
    if (!settings_read(&settings, failure) || !find_shim(reader, shim, failure) ||
        !session_start(&session, &settings, reader, lbasename(*command), &outcome->output, failure))
        return EXIT_FAILURE;
    environment_preload(shim);
    execvp(*command, command);
    int status = fail_to_run(*command, failure);
    unlink(outcome->output.path);
    return status;
}

static void pass_signals_on(pid_t child, const sigset_t *heeded, int *status)
{
    while (waitpid(child, status, WNOHANG) == 0) {
        siginfo_t info;
        /* What the terminal sends has reached the command too, and what the command sends to its
         * own group must not come back to it. */
        if (sigwaitinfo(heeded, &info) > 0 && info.si_signo != SIGCHLD && info.si_pid != child &&
            (info.si_code != SI_KERNEL || (info.si_signo == SIGHUP && getsid(0) == getpid())))
            kill(child, info.si_signo);
    }
}

bool child_run(char *const *command, struct child_result *result, struct error *error)
{
    result->status = W_EXITCODE(EXIT_FAILURE, 0);
    struct outcome *outcome =
        mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (outcome == MAP_FAILED)
        return error_set(error, "cannot run %s: %m", *command);

    /* Job control is left to stop and continue both processes. */
    sigset_t heeded;
    sigset_t mask;
    sigfillset(&heeded);
    sigdelset(&heeded, SIGTSTP);
    sigdelset(&heeded, SIGTTIN);
    sigdelset(&heeded, SIGTTOU);
    sigdelset(&heeded, SIGCONT);
    sigprocmask(SIG_BLOCK, &heeded, &mask);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL); /* if ignored, the status would be lost */
    pid_t child = fork();
    if (child == 0) {
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &mask, NULL);
        _exit(become_command(command, outcome));
    }
    if (child < 0)
        launch_fail(&outcome->failure, "cannot run %s: %m", *command);
    else
        pass_signals_on(child, &heeded, &result->status);

    /* A signal that ended the command must not also cut its summary short. */
    while (sigtimedwait(&heeded, NULL, &(struct timespec){0}) > 0)
        continue;
    sigaddset(&mask, SIGPIPE);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    memcpy(result->capture, outcome->output.path, sizeof result->capture);
    bool has_run = !*outcome->failure.text || error_set(error, "%s", outcome->failure.text);
    munmap(outcome, sizeof *outcome);
    return has_run;
}

void child_exit_alike(int status)
{
    if (WIFSIGNALED(status)) {
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, WTERMSIG(status));
        setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* ours would replace the command's */
        signal(WTERMSIG(status), SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &only, NULL);
        raise(WTERMSIG(status));
    }
    exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}
