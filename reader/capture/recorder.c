#include "capture/recorder.h"

#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "capture/drain.h"
#include "capture/perf.h"
#include "launch/session.h"

/* Without it, a thread's heap grows by a system call for each page. */
#define HEAP_STEP_BYTES (1 << 20)

static bool has_listener(void)
{
    int listens = 0;
    socklen_t size = sizeof listens;
    return getsockopt(SESSION_LISTENER_FD, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) == 0 &&
           listens;
}

/* Each process, busy thread and mapped file takes a descriptor. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

bool recorder_run(int root_pid, struct error *error)
{
    struct settings settings;
    struct launch_failure failure;
    if (!has_listener())
        return error_set(error, "only the shim starts `pyshim collect`: use `pyshim record`");
    if (!settings_read(&settings, &failure))
        return error_set(error, "%s", failure.text);

    /* Blocked, a hang-up or a full file is no reason to die. The drain reads those that matter. */
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    raise_descriptor_limit();
    mallopt(M_TOP_PAD, HEAP_STEP_BYTES);
    (void)!chdir("/"); /* so that the program's file system can be unmounted */

    if (settings.clock != SETTINGS_CLOCK_TIMER)
        perf_probe();
    struct control control;
    control_init(&control, &settings, SESSION_OUTPUT_FD);
    struct worker *worker = worker_start(&settings, SESSION_OUTPUT_FD, root_pid);
    if (!worker)
        return error_set(error, "the reader could not start a thread");
    control.worker = worker;
    drain_run(SESSION_LISTENER_FD, root_pid, &control);
    worker_join(worker);
    return true;
}
