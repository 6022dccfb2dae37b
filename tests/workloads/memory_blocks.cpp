// Holds memory of known size, got in each way that a native program has. As a program it runs
// them all; as a library it lends Python its vectors.
#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <stdexcept>
#include <thread>
#include <vector>

#define KEEP extern "C" __attribute__((noinline, noipa))

constexpr size_t MIB = 1 << 20;
constexpr size_t EACH = 8 * MIB; // what every hold_ function keeps

static void *volatile last;

template <class Get> __attribute__((always_inline)) inline void hold(size_t size, Get get)
{
    for (size_t held = 0; held < EACH; held += size)
        last = memset(get(size), 1, size);
}

static char *map(size_t size, int protection = PROT_READ | PROT_WRITE)
{
    return static_cast<char *>(mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

struct alignas(256) Wide {
    char bytes[256];
};

KEEP void hold_malloc()
{
    hold(64, malloc);
}
KEEP void hold_large()
{
    hold(2 * MIB, malloc);
}
KEEP void hold_calloc()
{
    hold(4096, [](size_t size) { return calloc(size / 8, 8); });
}
KEEP void hold_memalign()
{
    hold(2048, [](size_t size) { return memalign(64, size); });
}
KEEP void hold_aligned_alloc()
{
    hold(512, [](size_t size) { return aligned_alloc(64, size); });
}
KEEP void hold_valloc()
{
    hold(8192, valloc);
}
KEEP void hold_new()
{
    hold(128, [](size_t size) { return operator new(size); });
}
KEEP void hold_new_array()
{
    hold(32768, [](size_t size) { return new char[size]; });
}
KEEP void hold_new_aligned()
{
    hold(sizeof(Wide), [](size_t) { return new (std::nothrow) Wide; });
}
KEEP void hold_mmap()
{
    hold(EACH, [](size_t size) { return map(size); });
}
KEEP void hold_small_mmaps()
{
    hold(16384, [](size_t size) { return map(size); });
}

KEEP void hold_posix_memalign()
{
    hold(1024, [](size_t size) {
        void *block;
        return posix_memalign(&block, 64, size) ? nullptr : block;
    });
}

KEEP void hold_strdup()
{
    static char text[256];
    memset(text, 'x', sizeof text - 1);
    hold(sizeof text, [](size_t) { return strdup(text); });
}

KEEP void hold_by_dlsym()
{
    hold(64, reinterpret_cast<void *(*)(size_t)>(dlsym(RTLD_DEFAULT, "malloc")));
}

KEEP void hold_realloc()
{
    void *block = nullptr;
    for (size_t size = 1024; size <= EACH; size *= 2)
        last = block = realloc(block, size);
    volatile size_t too_much = SIZE_MAX / 2;
    if (realloc(block, too_much) || errno != ENOMEM)
        abort();
}

KEEP void hold_reallocarray()
{
    hold(256, [](size_t size) { return reallocarray(malloc(3 * size), size / 4, 4); });
}

KEEP char *hold_trimmed_mmap()
{
    char *volatile mapping = map(2 * EACH);
    return mapping;
}

KEEP void trim(char *mapping)
{
    munmap(mapping, EACH / 4);
    munmap(mapping + EACH, EACH / 2);
    munmap(mapping + 2 * EACH - EACH / 4, EACH / 4);
}

KEEP void hold_mremap()
{
    last = mremap(map(MIB), MIB, EACH, MREMAP_MAYMOVE);
}

KEEP void hold_committed()
{
    last =
        mprotect(map(1024 * MIB, PROT_NONE) + MIB, EACH, PROT_READ | PROT_WRITE) ? &errno : nullptr;
}

KEEP void *hold_vectors(size_t count, size_t size)
{
    auto *rows = new std::vector<std::vector<char>>(count);
    for (auto &row : *rows)
        row.resize(size);
    return rows;
}

KEEP void free_on_another_thread()
{
    std::vector<char *> blocks;
    for (size_t size = 16; size <= 2 * MIB; size *= 2)
        for (size_t held = 0; held < MIB; held += size)
            blocks.push_back(new char[size]);
    std::thread([&blocks] {
        for (char *block : blocks)
            delete[] block;
    }).join();
}

KEEP void free_at_once()
{
    for (size_t i = 0; i < 1000000; i++)
        free(last = malloc(200));
}

KEEP bool new_throws()
{
    volatile size_t too_much = SIZE_MAX / 4;
    try {
        last = operator new(too_much);
    } catch (const std::bad_alloc &) {
        return true;
    }
    return false;
}

int main(int count, char **)
{
    if (count == 1 && !new_throws())
        return 1;
    free_on_another_thread();
    trim(hold_trimmed_mmap());
    for (auto function :
         {hold_malloc, hold_large, hold_calloc, hold_memalign, hold_aligned_alloc, hold_valloc,
          hold_posix_memalign, hold_new, hold_new_array, hold_new_aligned, hold_strdup,
          hold_by_dlsym, hold_realloc, hold_reallocarray, hold_mmap, hold_small_mmaps, hold_mremap,
          hold_committed})
        function();
    errno = EDOM;
    free_at_once();
    puts(errno == EDOM ? "done" : "errno changed");
}
