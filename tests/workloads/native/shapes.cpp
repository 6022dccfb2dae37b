// A program with no Python: templates, inlined calls, a lambda, a thread and a system call.
#include <ctime>
#include <fcntl.h>
#include <thread>
#include <unistd.h>

namespace shapes
{
template <class Number> struct Grid {
    Number cells[64] = {};

    __attribute__((always_inline)) Number mix(Number value, int i) const
    {
        return value / (cells[i % 64] + 3) + 1; // the inlined line
    }

    __attribute__((noinline, noclone)) Number relax(int rounds)
    {
        Number value = 1;
        for (int i = 0; i < rounds; i++)
            value = mix(value, i); // the call
        return value;              // the way out
    }
};

__attribute__((noinline)) void relax(int file)
{
    static char buffer[1 << 20];
    if (read(file, buffer, sizeof buffer) < 0) // the read
        _exit(1);
}
} // namespace shapes

// Each piece of work is long: on a busy machine, a thread that reads its CPU clock often is
// switched out between ticks, and so misses them.
template <class Work> static void repeat(Work work)
{
    for (timespec used = {}; !used.tv_sec && used.tv_nsec < 100000000;) {
        work();
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
}

int main()
{
    std::thread reader([file = open("/dev/zero", O_RDONLY)] {
        repeat([file] {
            for (int i = 0; i < 500; i++)
                shapes::relax(file);
        });
    });
    shapes::Grid<double> grid;
    volatile double result;
    repeat([&] { result = grid.relax(2000000); });
    reader.join();
}
