#include "launch/clocks.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

/* From Linux 3.14 and 5.13, and so not in every system's headers. */
#define OPEN_CLOEXEC 8UL
#define REMOVE_ON_EXEC (1ULL << 36)

int clocks_perf_open(int tid, uint64_t period_ns)
{
    /* Never kernel mode, even for root: its signals would interrupt system calls. */
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = period_ns,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    struct perf_event_attr newer = attributes;
    __u64 *flag_bits =
        (__u64 *)((char *)&newer + offsetof(struct perf_event_attr, read_format)) + 1;
    *flag_bits |= REMOVE_ON_EXEC;
    long fd = syscall(SYS_perf_event_open, &newer, tid, -1, -1, OPEN_CLOEXEC);
    if (fd < 0 && errno == EINVAL)
        fd = syscall(SYS_perf_event_open, &attributes, tid, -1, -1, OPEN_CLOEXEC);
    return (int)fd;
}

static int try_perf(void)
{
    int fd = clocks_perf_open(0, 1000000);
    return fd < 0 ? errno : close(fd);
}

int clocks_perf_refusal(void)
{
    if (prctl(PR_GET_SECCOMP) <= 0)
        return try_perf();
    /* A child with no exit signal, which leaves no core if the filter kills it. */
    long child = syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        syscall(SYS_exit, try_perf());
    }
    int status;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid((pid_t)child, &status, __WALL)) < 0)
        return errno;
    return WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
}

bool clocks_may_time_kernel(void)
{
    struct utsname system;
    return uname(&system) != 0 || strverscmp(system.release, "5.9") >= 0;
}
