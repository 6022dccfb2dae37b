/* Descriptors, threads, forks and execs. */
#include "case.h"

#include <dirent.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static int entries_in(const char *path)
{
    int entries = 0;
    DIR *folder = opendir(path);
    while (readdir(folder))
        entries++;
    closedir(folder);
    return entries;
}

static void *burn_briefly(void *unused)
{
    burn(30);
    return NULL;
}

CASE(closes_and_reuses_every_descriptor)
{
    burn(20);
    SHOW(entries_in("/proc/self/fd"));
    SHOW(entries_in("/proc/self/task"));
    for (int fd = 3; fd < 1024; fd++)
        close(fd);
    for (int fd = 3; fd < 64; fd++)
        SHOW(memfd_create("own", 0));
    join(start(burn_briefly, NULL));
    burn(30);
    for (int fd = 3; fd < 64; fd++)
        SHOW(lseek(fd, 0, SEEK_END));
}

static pthread_barrier_t barrier;

static void *stay(void *unused)
{
    spin(0.3);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return NULL;
}

CASE(keeps_2000_threads_with_256_descriptors)
{
    static pthread_t threads[2000];
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, 256});
    pthread_barrier_init(&barrier, NULL, 2001);
    long before_kib = status_field("VmRSS:");
    for (int i = 0; i < 2000; i++)
        threads[i] = start(stay, NULL);
    pthread_barrier_wait(&barrier);
    SHOW((status_field("VmRSS:") - before_kib) / 2000 < 64);
    int opened = 0;
    while (open("/dev/null", O_RDONLY) >= 0)
        opened++;
    SHOW(opened);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 2000; i++)
        join(threads[i]);
}

static void *echo(void *argument)
{
    return argument;
}

long hazard_threads(double ms)
{
    long failures = 0;
    FOR_MS (ms) {
        failures += join(start(echo, (void *)7)) != 7;
        spin(0.02);
    }
    return failures;
}

CASE(creates_and_joins_100000_threads)
{
    long before_kib = 0;
    for (int round = 0; round < 10000; round++) {
        pthread_t threads[10];
        for (int i = 0; i < 10; i++)
            threads[i] = start(echo, NULL);
        for (int i = 0; i < 10; i++)
            join(threads[i]);
        if (round == 1000)
            before_kib = status_field("RssAnon:");
    }
    SHOW(status_field("RssAnon:") - before_kib < 1024);
    burn(60);
}

static void *spin_until_cancelled(void *unused)
{
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (volatile int i = 0;; i = !i)
        continue;
}

CASE(cancels_busy_threads)
{
    for (int i = 0; i < 20; i++) {
        pthread_t thread = start(spin_until_cancelled, NULL);
        burn(5);
        pthread_cancel(thread);
        SHOW(join(thread));
    }
}

long hazard_forks(double ms)
{
    long failures = 0;
    FOR_MS (ms) {
        pid_t child = fork();
        if (!child)
            _exit(3);
        failures += status_of(child) != 3 << 8;
        spin(0.5);
    }
    return failures;
}

static volatile bool done;

static void *start_threads_and_load(void *unused)
{
    long failures = 0;
    while (!done)
        failures += hazard_threads(1) + hazard_loader(1) + usleep(2000);
    return (void *)failures;
}

CASE(forks_while_threads_start_and_load)
{
    pthread_t other = start(start_threads_and_load, NULL);
    long failures = 0;
    for (int i = 0; i < 2000; i++)
        failures += hazard_forks(0.01);
    done = true;
    SHOW(failures + join(other));
}

CASE(forks_with_gigabytes_mapped)
{
    size_t size = (size_t)16 << 30;
    char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += 16 << 20)
        memory[at] = 1;
    for (int i = 0; i < 3; i++) {
        pid_t child = fork();
        burn(30);
        if (!child)
            _exit(memory[0]);
        SHOW(status_of(child));
    }
}

CASE(forks_with_no_descriptor_to_spare)
{
    handle(SIGURG, count, 0);
    mask(SIG_BLOCK, only(SIGURG));
    burn(60);
    kill(getpid(), SIGURG);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3});
    pid_t child = fork();
    if (!child) {
        SHOW(is_pending(SIGURG));
        raise(SIGURG);
        mask(SIG_UNBLOCK, only(SIGURG));
        _exit(calls[SIGURG]);
    }
    SHOW(status_of(child));
}

CASE(forks_behind_the_back_of_libc)
{
    handle(SIGURG, count, 0);
    mask(SIG_BLOCK, only(SIGURG));
    burn(30);
    pid_t child = syscall(SYS_fork);
    if (!child) {
        SHOW(is_blocked(SIGURG));
        kill(getpid(), SIGURG);
        spin(20);
        SHOW(calls[SIGURG]);
        mask(SIG_UNBLOCK, only(SIGURG));
        SHOW(calls[SIGURG]);
        exit(0);
    }
    SHOW(status_of(child));
    burn(30);
}

CASE(execs_itself_2000_times)
{
    int round = case_arguments[2] ? atoi(case_arguments[2]) : 0;
    spin(round % 100 ? 0.1 : 15);
    if (round < 2000) {
        char next[16];
        snprintf(next, sizeof next, "%d", round + 1);
        restart(next);
    }
    SHOW(execl("/no/such/program", "", NULL) ? errno : 0);
    burn(60);
    execle("/bin/sh", "sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done; echo $i", NULL,
           (char *[]){NULL});
}

static void show_inheritance(void)
{
    SHOW(is_blocked(SIGURG));
    SHOW(is_pending(SIGURG));
    SHOW(signal(SIGURG, SIG_DFL));
    SHOW(signal(SIGSEGV, SIG_DFL));
    SHOW(signal(SIGBUS, SIG_DFL));
}

static char *const show_kernel_state[] = {"/bin/grep", "-E", "^Sig(Pnd|Blk|Ign)",
                                          "/proc/self/status", NULL};
static char *const no_environment[] = {NULL};

CASE(passes_on_its_mask_and_ignored_signals)
{
    if (case_arguments[2]) {
        burn(30);
        show_inheritance();
        return;
    }
    signal(SIGURG, SIG_IGN);
    signal(SIGSEGV, SIG_IGN);
    handle(SIGBUS, count, 0);
    mask(SIG_BLOCK, only(SIGURG));
    pid_t child;
    posix_spawn(&child, *show_kernel_state, NULL, NULL, show_kernel_state, no_environment);
    SHOW(status_of(child));
    for (int i = 0; i < 2; i++) {
        burn(20);
        if (!(child = i ? fork() : vfork()))
            _exit(execve(*show_kernel_state, show_kernel_state, no_environment));
        SHOW(status_of(child));
    }
    SHOW(execl("/no/such/program", "", NULL));
    burn(30);
    raise(SIGURG);
    restart("again");
}

/* What CPython's subprocess does. */
CASE(resets_its_signals_in_a_child_of_vfork)
{
    handle(SIGURG, count, 0);
    handle(SIGSEGV, count, 0);
    mask(SIG_BLOCK, everything());
    pid_t child = vfork();
    if (!child) {
        for (int number = 1; number < NSIG; number++)
            signal(number, SIG_DFL);
        mask(SIG_UNBLOCK, everything());
        _exit(execve(*show_kernel_state, show_kernel_state, no_environment));
    }
    SHOW(status_of(child));
    SHOW(is_blocked(SIGURG));
    mask(SIG_UNBLOCK, everything());
    SHOW(system("exit 5"));
    burn(60);
    raise(SIGURG);
    raise(SIGSEGV);
    SHOW(calls[SIGURG] + calls[SIGSEGV]);
}

CASE(sees_no_child_of_ours)
{
    handle(SIGCHLD, count, 0);
    burn(60);
    SHOW(wait(NULL) < 0 ? errno : 0);
    SHOW(calls[SIGCHLD]);
    pid_t child = fork();
    if (!child)
        exit(0);
    SHOW(wait(NULL) == child);
    SHOW(wait(NULL) < 0 ? errno : 0);
    SHOW(calls[SIGCHLD]);
}

CASE(becomes_a_subreaper)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    sees_no_child_of_ours();
}

static double mixed_ms;

static void *run_hazard(void *hazard)
{
    return (void *)((long (*)(double))hazard)(mixed_ms);
}

CASE(mixes_the_hazards)
{
    long (*hazards[])(double) = {hazard_sleeps, hazard_masks,      hazard_faults, hazard_threads,
                                 hazard_forks,  hazard_exceptions, hazard_loader, hazard_malloc};
    pthread_t threads[8];
    mixed_ms = case_arguments[2] ? atof(case_arguments[2]) : 50;
    for (int i = 0; i < 8; i++)
        threads[i] = start(run_hazard, hazards[i]);
    for (int i = 0; i < 8; i++)
        SHOW(join(threads[i]));
}
