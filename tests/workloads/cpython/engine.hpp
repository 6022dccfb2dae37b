/* The C++ class that the bindings export. It calls back into Python. */
#include <ctime>
#include <functional>

struct Engine {
    __attribute__((noinline)) void run(const std::function<void()> &callback)
    {
        callback();
        runs++;
    }

    __attribute__((noinline)) void crunch(double seconds)
    {
        for (auto end = std::clock() + seconds * CLOCKS_PER_SEC; std::clock() < end;)
            for (volatile int i = 0; i < 20000; i = i + 1)
                continue;
    }

    volatile int runs = 0;
};
