/* A loop that reads the clock: each gap between two readings is time taken from the program. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    LEAST_GAP_NS = 1000
};

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static long preemptions(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
}

static int find_gaps(int64_t work_ns, int64_t *gaps_ns, int room)
{
    int count = 0;
    long switches = preemptions();
    for (int64_t last = now_ns(); work_ns > 0;) {
        int64_t gap = now_ns() - last;
        last += gap;
        if (gap < LEAST_GAP_NS) {
            work_ns -= gap;
            continue;
        }
        /* A gap in which another task had the processor says nothing about the profiler. */
        long before = switches;
        switches = preemptions();
        if (switches == before && count < room)
            gaps_ns[count++] = gap;
        last = now_ns();
    }
    return count;
}

/* Works for `work_ns`, gaps apart, beneath `depth` more frames. Returns the number of gaps. */
__attribute__((noinline)) int spin(int depth, int64_t work_ns, int64_t *gaps_ns, int room)
{
    volatile int count =
        depth ? spin(depth - 1, work_ns, gaps_ns, room) : find_gaps(work_ns, gaps_ns, room);
    return count;
}

static void do_nothing(int signal)
{
}

/* The floor: the calling thread gets the profiler's perf clock, and an empty handler. */
int start_floor(int rate)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = 1000000000 / rate,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    struct f_owner_ex owner = {F_OWNER_TID, syscall(SYS_gettid)};
    struct sigaction action = {.sa_handler = do_nothing, .sa_flags = SA_RESTART};
    int event = syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    return event < 0 || sigaction(SIGURG, &action, NULL) || fcntl(event, F_SETOWN_EX, &owner) ||
           fcntl(event, F_SETSIG, SIGURG) || fcntl(event, F_SETFL, O_ASYNC);
}
