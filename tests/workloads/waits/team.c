/* An OpenMP region in which the caller and one worker each burn a fixed time. */
#include <omp.h>
#include <time.h>

static double cpu_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

void team_burn(int caller_ms, int worker_ms)
{
#pragma omp parallel num_threads(2)
    for (double end = cpu_seconds() + (omp_get_thread_num() ? worker_ms : caller_ms) / 1e3;
         cpu_seconds() < end;)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}
