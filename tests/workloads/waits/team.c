/* An OpenMP region in which each of two threads burns a fixed time. */
#include <time.h>

static double cpu_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

void team_burn(int milliseconds)
{
#pragma omp parallel num_threads(2)
    for (double end = cpu_seconds() + milliseconds / 1e3; cpu_seconds() < end;)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}
