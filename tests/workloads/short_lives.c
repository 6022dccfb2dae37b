/* Runs COUNT threads or processes of 300 us each, and prints the CPU that they measured, in us. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static atomic_long *total_us;

static long cpu_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

__attribute__((noinline)) static void *short_life(void *unused)
{
    for (long start = cpu_us(); cpu_us() - start < 300;)
        for (volatile int i = 0; i < 5000; i++)
            continue;
    *total_us += cpu_us();
    return unused;
}

int main(int argc, char **argv)
{
    total_us =
        mmap(NULL, sizeof *total_us, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (long i = argc == 3 ? strtol(argv[2], NULL, 10) : 0; i > 0; i--) {
        pthread_t thread;
        if (strcmp(argv[1], "threads") == 0) {
            if (pthread_create(&thread, NULL, short_life, NULL) != 0)
                return 1;
            pthread_join(thread, NULL);
        } else if (fork() == 0) {
            _exit(short_life(NULL) != NULL);
        } else {
            wait(NULL);
        }
    }
    printf("%ld\n", *total_us + cpu_us());
    return 0;
}
