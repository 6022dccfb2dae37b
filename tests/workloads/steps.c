/* Burns CPU for ever, and keeps the microseconds used so far in the file argv[1]. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) static long step(void)
{
    for (volatile int i = 0; i < 50000; i++)
        continue;
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int main(int argc, char **argv)
{
    int fd = open(argv[argc - 1], O_RDWR | O_CREAT, 0644);
    if (fd < 0 || ftruncate(fd, sizeof(long)) != 0)
        return 1;
    volatile long *used_us = mmap(NULL, sizeof(long), PROT_WRITE, MAP_SHARED, fd, 0);
    puts("ready");
    fflush(stdout);
    for (;;)
        *used_us = step();
}
