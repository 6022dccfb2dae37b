/* Exits with status 7 beside a thread that would abort if the process outlived its destructors.
 * It waits for a line first. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_bool has_started, is_destroyed;

__attribute__((destructor)) static void destroy(void)
{
    is_destroyed = true;
}

static void *linger(void *unused)
{
    has_started = true;
    while (!is_destroyed)
        usleep(1000);
    usleep(300000);
    abort();
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, linger, NULL);
    while (!has_started)
        usleep(1000);
    (void)!write(STDOUT_FILENO, "ready\n", 6);
    getchar();
    puts("buffered");
    return 7;
}
