#include "process.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "channel.h"
#include "hooks/signals.h"
#include "hooks/waits.h"
#include "launch/clocks.h"
#include "loader.h"
#include "memory/memory.h"
#include "notice.h"
#include "python/interpreter.h"
#include "roster.h"
#include "signal/arch.h"
#include "signal/sample.h"

#define EXIT_WAIT_NS 2000000000
/* When process 1 ends the kernel kills the reader, so it must have finished the capture. In a
 * container, process 1 usually ends with its child. */
#define EXIT_WAIT_AS_INIT_NS 20000000000
#define EXIT_POLL_NS 50000000
/* A reader that has overslept by this much is stopped or dead. */
#define READER_LATE_NS 500000000

extern void *__libc_stack_end; /* NOLINT: the loader's name for it */

static struct session session;
static uint64_t start_ns;
static _Thread_local struct shared_spawn *forking;

bool process_is_profiled(void)
{
    return shim.shared && getpid() == shim.pid;
}

static struct shared_spawn *expect(int pid)
{
    static atomic_uint count;
    struct shared_spawn *spawn = &shim.shared->spawns[count++ % SHARED_SPAWNS];
    atomic_store(&spawn->pid, pid);
    atomic_store(&spawn->time_ns, time_now_ns(CLOCK_MONOTONIC));
    return spawn;
}

void process_expect_child(int pid)
{
    if (shim.shared)
        expect(pid);
}

static bool join(uintptr_t stack_top, bool is_paused)
{
    size_t slot_limit;
    shim.pid = getpid();
    shim.ended_drift_ns = 0;
    shim.shared = channel_open(&session, is_paused, &slot_limit);
    if (!shim.shared || !signals_start())
        return false;
    roster_open(slot_limit);
    interpreter_attach();
    bool is_sampled = roster_enter(stack_top, false, signals_blocked());
    atomic_store(&shim.shared->start_cpu_ns, time_now_ns(CLOCK_PROCESS_CPUTIME_ID));
    return is_sampled;
}

static void before_fork(void)
{
    forking = shim.shared ? expect(0) : NULL;
}

static void in_forked_child(void)
{
    struct shared *parent = shim.shared;
    if (!parent)
        return;
    int saved = errno;
    uintptr_t stack_top = this_thread ? this_thread->stack_top : 0;
    roster_drop();
    if (join(stack_top, atomic_load(&parent->paused)))
        memory_restart();
    if (forking)
        atomic_store(&forking->time_ns, 0);
    channel_close(parent);
    errno = saved;
}

void process_before_exec(void)
{
    if (!process_is_profiled()) {
        process_expect_child(getpid());
        return;
    }
    atomic_store(&shim.shared->end_cpu_ns, time_now_ns(CLOCK_PROCESS_CPUTIME_ID));
    atomic_store(&shim.shared->state, SHARED_EXECUTING);
}

void process_after_exec(void)
{
    if (process_is_profiled())
        atomic_store(&shim.shared->state, SHARED_RUNNING);
}

static bool reader_is_late(uint64_t now_ns)
{
    uint64_t due_ns = atomic_load(&shim.shared->bell_until_ns);
    return now_ns > (due_ns ? due_ns + READER_LATE_NS : start_ns + EXIT_WAIT_NS);
}

static void wait_for_flush(void)
{
    struct shared *shared = shim.shared;
    uint64_t now_ns = time_now_ns(CLOCK_MONOTONIC);
    bool ends_all = shim.pid == 1 || getppid() == 1;
    uint64_t deadline_ns = now_ns + (ends_all ? EXIT_WAIT_AS_INIT_NS : EXIT_WAIT_NS);
    sample_wake_reader(now_ns);
    for (;;) {
        bool gives_up = now_ns > deadline_ns || reader_is_late(now_ns);
        if (!gives_up)
            arch_syscall(SYS_futex, (long)&shared->reply.flushed, FUTEX_WAIT, 0,
                         (long)&(struct timespec){.tv_nsec = EXIT_POLL_NS});
        if (atomic_load(&shared->reply.flushed))
            return;
        /* A connection wakes a reader that this process may not signal, and finds a dead one. */
        int reader = session_connect(&session);
        if (reader < 0 && errno == ECONNREFUSED && !*shared->reply.notice)
            notice_print("the reader ended early, so the capture is incomplete");
        if (reader >= 0)
            arch_syscall(SYS_close, reader, 0, 0, 0);
        if (reader < 0 || gives_up)
            return;
        now_ns = time_now_ns(CLOCK_MONOTONIC);
    }
}

static void finish(bool halts_others)
{
    if (!process_is_profiled())
        return;
    struct shared *shared = shim.shared;
    wait_thread_end(this_thread);
    atomic_store(&shared->end_cpu_ns, time_now_ns(CLOCK_PROCESS_CPUTIME_ID));
    /* Other processes need not wait: the reader holds their memory. */
    if (atomic_exchange(&shared->state, SHARED_EXITING) == SHARED_EXITING ||
        shim.pid != session.root_pid)
        return;
    /* Without the wait they would be dead. Left running, they would find destroyed objects. */
    if (halts_others)
        roster_halt_others();
    wait_for_flush();
    shared->reply.notice[SHARED_NOTICE_MAX - 1] = '\0';
    if (*shared->reply.notice)
        notice_print(shared->reply.notice);
}

void process_exit(void)
{
    finish(true);
}

static void at_exit(int status, void *unused)
{
    (void)unused;
    /* All that exit has left to do. It comes first, as a halted thread may hold stdio's locks. */
    if (process_is_profiled() && shim.pid == session.root_pid && roster_has_others()) {
        fcloseall();
        _exit(status);
    }
    finish(false);
}

static bool start_session(const struct settings *settings, const char *program,
                          struct launch_failure *failure)
{
    char reader[PATH_MAX];
    struct output output;
    if (!loader_find_reader(reader, failure) ||
        !session_start(&session, settings, reader, program, &output, failure))
        return false;
    if (!settings->quiet && isatty(STDERR_FILENO)) {
        snprintf(failure->text, sizeof failure->text, "writing %.1000s", output.path);
        notice_print(failure->text);
    }
    return true;
}

/* The kernel puts the count and the arguments at the top of the first stack. */
static char *const *program_arguments(void)
{
    return (char *const *)__libc_stack_end + 1;
}

static bool start(struct launch_failure *failure)
{
    /* For a script this is the script's name, not its interpreter's. */
    const char *program = basename((const char *)getauxval(AT_EXECFN));
    bool is_inherited = session_find(&session);
    /* With LD_PRELOAD exported, `pyshim report` would find its own capture to be the newest. */
    if (is_inherited ? !session.name : strcmp(program, "pyshim") == 0)
        return true;
    loader_anchor_preload();

    struct settings settings;
    if (!settings_read(&settings, failure))
        return false;
    if (!loader_inspect())
        return launch_fail(failure, "this program's dynamic loader is not glibc's");
    if (!is_inherited && !start_session(&settings, program, failure))
        return false;
    shim.period_ns = settings.period_ns;
    waits_choose(settings.wall);
    shim.wants_perf = settings.clock != SETTINGS_CLOCK_TIMER;
    shim.needs_perf = settings.clock == SETTINGS_CLOCK_PERF;
    shim.times_kernel = clocks_may_time_kernel();
    start_ns = time_now_ns(CLOCK_MONOTONIC);
    channel_describe(program_arguments());
    pthread_atfork(before_fork, NULL, in_forked_child);
    /* Unlike atexit and destructors, this runs after the libraries' own destructors. */
    on_exit(at_exit, NULL);
    if (join((uintptr_t)__libc_stack_end, settings_start_paused(&settings))) {
        if (settings.memory)
            memory_start();
        return true;
    }
    /* The run may have been stopped. If its reader died, the first process says so at exit. */
    return (errno == ECONNREFUSED && is_inherited) ||
           launch_fail(failure, "cannot start sampling: %m");
}

__attribute__((constructor)) void process_start(void)
{
    static atomic_flag started = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&started))
        return;
    int saved = errno;
    struct launch_failure failure;
    if (!start(&failure)) {
        notice_once("%s; the program runs unprofiled", failure.text);
        session_publish(&(struct session){0}); /* so that its children do not say it again */
    }
    errno = saved;
}
