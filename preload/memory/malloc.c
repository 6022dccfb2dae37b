/* The malloc family, and C++'s new and delete. */
#include "memory/families.h"
#include "memory/track.h"

#define REDIRECT(symbol, name)                                                                     \
    {                                                                                              \
        symbol, hook_##name, &real_##name                                                          \
    }

/* Further arguments, such as an alignment, are passed on in their registers. */
#define SIZE_FIRST(name)                                                                           \
    static void *(*real_##name)(size_t, size_t, size_t);                                           \
    TRACK_ALLOCATOR(hook_##name, (size_t size, size_t b, size_t c), (size, b, c), size,            \
                    real_##name, real_##name(size, b, c))
#define SIZE_SECOND(name, bytes)                                                                   \
    static void *(*real_##name)(size_t, size_t);                                                   \
    TRACK_ALLOCATOR(hook_##name, (size_t a, size_t size), (a, size), bytes, real_##name,           \
                    real_##name(a, size))
#define BLOCK_FIRST(name)                                                                          \
    static void (*real_##name)(void *, size_t, size_t);                                            \
    TRACK_DEALLOCATOR(hook_##name, (void *block, size_t b, size_t c), (block, b, c), real_##name)
#define RESIZER(name, bytes)                                                                       \
    static void *(*real_##name)(void *, size_t, size_t);                                           \
    static void *hook_##name(void *old, size_t b, size_t c)                                        \
    {                                                                                              \
        uint32_t id = blocks_may_have(old) ? blocks_detach(old) : 0;                               \
        void *block = real_##name(old, b, c);                                                      \
        if (track_resize(id, old, block, bytes))                                                   \
            track_resized(block, bytes, sampler_count(bytes, __builtin_return_address(0)));        \
        return block;                                                                              \
    }                                                                                              \
    struct track_takes_a_semicolon

BLOCK_FIRST(free);
RESIZER(realloc, b);
SIZE_FIRST(malloc);
SIZE_FIRST(valloc);
SIZE_FIRST(pvalloc);
SIZE_SECOND(calloc, sampler_product(a, size));
SIZE_SECOND(memalign, size);
SIZE_SECOND(aligned_alloc, size);

static int (*real_posix_memalign)(void **, size_t, size_t);

static int hook_posix_memalign(void **block, size_t alignment, size_t size)
{
    uint64_t weight = sampler_count(size, __builtin_return_address(0));
    int failure = real_posix_memalign(block, alignment, size);
    if (weight && !failure)
        track_new(*block, size, weight);
    return failure;
}

const struct redirect malloc_family[] = {
    REDIRECT("free", free),
    REDIRECT("realloc", realloc),
    REDIRECT("malloc", malloc),
    REDIRECT("calloc", calloc),
    REDIRECT("valloc", valloc),
    REDIRECT("pvalloc", pvalloc),
    REDIRECT("memalign", memalign),
    REDIRECT("aligned_alloc", aligned_alloc),
    REDIRECT("posix_memalign", posix_memalign),
    {0},
};

bool malloc_is_hooked(void)
{
    return real_malloc;
}

/* Every form of operator delete and operator new, then C23's frees and jemalloc's own. */
#define EXTRA_FREES(each)                                                                          \
    each(_ZdlPv) each(_ZdlPvm) each(_ZdlPvRKSt9nothrow_t) each(_ZdlPvSt11align_val_t)              \
        each(_ZdlPvmSt11align_val_t) each(_ZdlPvSt11align_val_tRKSt9nothrow_t) each(_ZdaPv)        \
            each(_ZdaPvm) each(_ZdaPvRKSt9nothrow_t) each(_ZdaPvSt11align_val_t)                   \
                each(_ZdaPvmSt11align_val_t) each(_ZdaPvSt11align_val_tRKSt9nothrow_t)             \
                    each(free_sized) each(free_aligned_sized) each(dallocx) each(sdallocx)
#define EXTRA_ALLOCATORS(each)                                                                     \
    each(_Znwm) each(_ZnwmRKSt9nothrow_t) each(_ZnwmSt11align_val_t)                               \
        each(_ZnwmSt11align_val_tRKSt9nothrow_t) each(_Znam) each(_ZnamRKSt9nothrow_t)             \
            each(_ZnamSt11align_val_t) each(_ZnamSt11align_val_tRKSt9nothrow_t) each(mallocx)

#define DEFINE_FREE(name) BLOCK_FIRST(name);
#define DEFINE_ALLOCATOR(name) SIZE_FIRST(name);
#define LIST(name) REDIRECT(#name, name),

EXTRA_FREES(DEFINE_FREE)
EXTRA_ALLOCATORS(DEFINE_ALLOCATOR)
RESIZER(rallocx, b);
RESIZER(reallocarray, sampler_product(b, c));

const struct redirect malloc_extras[] = {
    EXTRA_FREES(LIST) LIST(rallocx) LIST(reallocarray) EXTRA_ALLOCATORS(LIST){0},
};
