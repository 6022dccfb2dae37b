/* Prints the nanoseconds that a malloc and its free take, in the fastest of many short rounds. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define ROUNDS 200
#define PAIRS 200000

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(void)
{
    double best_ns = 1e18;
    for (int round = 0; round < ROUNDS; round++) {
        double start_ns = now_ns();
        for (int i = 0; i < PAIRS; i++) {
            void *volatile block = malloc(64);
            free(block);
        }
        double took_ns = now_ns() - start_ns;
        best_ns = took_ns < best_ns ? took_ns : best_ns;
    }
    printf("%f\n", best_ns / PAIRS);
}
