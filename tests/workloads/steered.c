/* A host that uses every call of pyshim.h. It is also compiled as C89 and as C++. */
#include <pthread.h>
#include <pyshim/pyshim.h>
#include <stdio.h>
#include <time.h>

#define BURN(name)                                                                                 \
    __attribute__((noinline)) static void *name(void *result)                                      \
    {                                                                                              \
        clock_t start = clock();                                                                   \
        volatile int i;                                                                            \
        while (clock() - start < CLOCKS_PER_SEC / 5)                                               \
            for (i = 0; i < 100000 + __LINE__; i = i + 1)                                          \
                continue;                                                                          \
        return result;                                                                             \
    }

BURN(before)
BURN(hidden)
BURN(search)
BURN(other_thread)

static pthread_barrier_t turn;

static void *follow(void *result)
{
    hidden(NULL);
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    return other_thread(result);
}

int main(void)
{
    pthread_t thread;
    pthread_barrier_init(&turn, NULL, 2);
    before(NULL);
    printf("%d", pyshim_is_recording());
    pyshim_pause();
    printf("%d", pyshim_is_recording());
    pthread_create(&thread, NULL, follow, NULL);
    hidden(NULL);
    pthread_barrier_wait(&turn);
    pyshim_resume();
    errno = 7;
    pyshim_mark("warm");
    pyshim_label("kind", "first");
    pyshim_label("kind", "search");
    printf("%d\n", errno);
    search(NULL);
    pyshim_label("kind", NULL);
    pthread_barrier_wait(&turn);
    return pthread_join(thread, NULL);
}
