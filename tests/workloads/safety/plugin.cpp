// A plug-in with thread-locals, exceptions and destructors.
#include <pthread.h>
#include <stdexcept>

namespace
{

thread_local char scratch[4096];

struct Counted {
    long &destroyed;
    ~Counted()
    {
        destroyed++;
    }
};

[[gnu::noinline]] void descend(int depth, long &destroyed, bool exits)
{
    Counted counted{destroyed};
    if (depth > 1)
        descend(depth - 1, destroyed, exits);
    else if (exits)
        pthread_exit(nullptr);
    else
        throw std::runtime_error("bottom");
}

void *leave(void *destroyed)
{
    descend(10, *static_cast<long *>(destroyed), true);
    return nullptr;
}

} // namespace

// Each returns how many of ten destructors ran.
extern "C" long plugin_throw()
{
    long destroyed = 0;
    try {
        descend(10, destroyed, false);
    } catch (const std::runtime_error &) {
        return destroyed;
    }
    return -1;
}

extern "C" long plugin_exit_thread()
{
    long destroyed = 0;
    pthread_t thread;
    pthread_create(&thread, nullptr, leave, &destroyed);
    pthread_join(thread, nullptr);
    return destroyed;
}

extern "C" long plugin_call(void (*function)(double), double ms)
{
    function(ms);
    return ++scratch[0];
}
