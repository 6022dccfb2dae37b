/* Times calls through the shim's hooks against the same calls straight into libc, in turns, so
 * that a machine's noise falls on both alike. Prints the least nanoseconds of each. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define ROUNDS 2000
#define CALLS 1000

/* Two calls that undo each other. They ignore the arguments that they do not take. */
typedef long (*call)(long, void *, long);

static double now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

#define COMPARE(first, second, object) compare(#first, #second, (call)first, (call)second, object)

static void compare(const char *first, const char *second, call bound_first, call bound_second,
                    long object)
{
    void *libc = dlopen("libc.so.6", RTLD_NOW);
    double least_ns[] = {1e9, 1e9};
    char byte = 0;
    for (int round = 0; round < 2 * ROUNDS; round++) {
        call one = round % 2 ? bound_first : (call)dlsym(libc, first);
        call other = round % 2 ? bound_second : (call)dlsym(libc, second);
        double start_ns = now_ns();
        for (int i = 0; i < CALLS; i++) {
            one(object, &byte, 1);
            other(object, &byte, 1);
        }
        double each_ns = (now_ns() - start_ns) / CALLS;
        if (each_ns < least_ns[round % 2])
            least_ns[round % 2] = each_ns;
    }
    printf("%s %s %.2f %.2f\n", first, second, least_ns[0], least_ns[1]);
}

static void *rest(void *unused)
{
    pause();
    return unused;
}

int main(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    sem_t semaphore;
    pthread_t thread; /* without one, libc's locks use no atomic instruction */
    pthread_create(&thread, NULL, rest, NULL);
    sem_init(&semaphore, 0, 1);
    COMPARE(pthread_mutex_lock, pthread_mutex_unlock, (long)&mutex);
    COMPARE(sem_trywait, sem_post, (long)&semaphore);
    COMPARE(read, write, open("/dev/zero", O_RDWR));
    return 0;
}
