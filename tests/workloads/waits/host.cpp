// Threads that wait in native code. Each prints its name and how long it waited, in microseconds.
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <linux/futex.h>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <sys/syscall.h>
#include <sys/time.h>
#include <thread>
#include <unistd.h>
#include <vector>

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

#define KEEP __attribute__((noipa))

static std::mutex mutex, guard;
static std::shared_mutex shared;
static std::condition_variable condition;
static bool is_notified;
static int pipe_ends[2], futex_word;
static std::vector<std::thread> threads;

static double cpu_us()
{
    timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

static void start(const char *name, void (*work)())
{
    threads.emplace_back([=] {
        pthread_setname_np(pthread_self(), name);
        auto before = Clock::now();
        work();
        std::chrono::duration<double, std::micro> length = Clock::now() - before;
        printf("%s %.0f\n", name, length.count() - cpu_us());
    });
}

KEEP static void on_mutex()
{
    std::lock_guard<std::mutex> lock(mutex); // waits for the mutex
}

KEEP static void on_shared()
{
    std::shared_lock<std::shared_mutex> lock(shared);
}

KEEP static void on_condition()
{
    std::unique_lock<std::mutex> lock(guard);
    condition.wait(lock, [] { return is_notified; });
}

// libc reads for it, so no hook sees this wait or the next.
KEEP static void on_stream()
{
    FILE *stream = fdopen(pipe_ends[0], "r");
    fgetc(stream);
    fclose(stream);
}

KEEP static void on_futex()
{
    while (!__atomic_load_n(&futex_word, __ATOMIC_ACQUIRE))
        syscall(SYS_futex, &futex_word, FUTEX_WAIT_PRIVATE, 0, nullptr);
}

KEEP static void hold_all()
{
    if (pipe(pipe_ends) != 0)
        abort();
    mutex.lock();
    shared.lock();
    start("mutex", on_mutex);
    start("shared", on_shared);
    start("condition", on_condition);
    start("stream", on_stream);
    start("futex", on_futex);
    std::this_thread::sleep_for(1s);
    mutex.unlock();  // ends mutex
    shared.unlock(); // ends shared
    guard.lock();
    is_notified = true;
    guard.unlock();
    condition.notify_one(); // ends condition
    close(pipe_ends[1]);
    __atomic_store_n(&futex_word, 1, __ATOMIC_RELEASE);
    syscall(SYS_futex, &futex_word, FUTEX_WAKE_PRIVATE, 1, nullptr);
}

KEEP static void spin()
{
    while (cpu_us() < 250000)
        for (volatile int i = 0; i < 100000;)
            i = i + 1;
}

KEEP static void share_one_core()
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    for (const char *name : {"first", "second", "third"})
        start(name, spin);
}

static std::atomic<long> slept_ns[2];

template <int which> KEEP static void nap()
{
    auto before = Clock::now();
    std::this_thread::sleep_for(which ? 600us : 150us);
    slept_ns[which] += (Clock::now() - before).count();
}

// Far more waits than get a stack.
KEEP static void nap_often()
{
    for (int i = 0; i < 8; i++)
        start("napper", [] {
            for (int round = 0; round < 2000; round++)
                nap<0>(), nap<1>();
        });
}

KEEP static void start_brief_threads()
{
    for (int i = 0; i < 8; i++)
        start("starter", [] {
            for (int round = 0; round < 500; round++)
                std::thread(nap<1>).join();
        });
}

static sigjmp_buf escape;

struct Farewell {
    ~Farewell()
    {
        puts("unwound 1");
    }
};

KEEP static void leave_calls()
{
    pthread_t thread;
    pthread_create(
        &thread, nullptr,
        [](void *) -> void * {
            Farewell farewell;
            std::unique_lock<std::mutex> lock(guard);
            for (;;)
                pthread_cond_wait(condition.native_handle(), guard.native_handle());
        },
        nullptr);
    std::this_thread::sleep_for(300ms);
    pthread_cancel(thread);
    pthread_join(thread, nullptr);

    signal(SIGALRM, [](int) { siglongjmp(escape, 1); });
    if (!sigsetjmp(escape, 1)) {
        ualarm(100000, 0);
        for (;;)
            pause();
    }
    errno = EDOM;
    usleep(200000);
    printf("errno_kept %d\n", errno == EDOM);
}

int main(int, char **arguments)
{
    std::string mode = arguments[1];
    (mode == "hold"    ? hold_all
     : mode == "share" ? share_one_core
     : mode == "brief" ? start_brief_threads
     : mode == "nap"   ? nap_often
                       : leave_calls)();
    for (std::thread &thread : threads)
        thread.join();
    printf("short %ld\nlong %ld\n", slept_ns[0] / 1000, slept_ns[1] / 1000);
}
