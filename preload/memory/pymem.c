#include "memory/pymem.h"

#include <string.h>

#include "memory/families.h"
#include "memory/track.h"

/* pymalloc passes larger requests to malloc, whose hook counts them. */
#define PYMALLOC_BYTES_MAX 512
/* What the debug hooks add to a request. */
#define DEBUG_BYTES 24
#define DEBUG_BYTES_3_7 32

/* Up to 3.9; from 3.10 on; with huge pages. */
#define ARENA_SIZES (PYMEM_ARENA_BYTES_MIN | 1U << 20 | 2U << 20)

/* PyMemAllocatorEx and PyMemAllocatorDomain. */
struct pymem_allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
};
enum {
    DOMAIN_MEM = 1,
    DOMAIN_OBJECT = 2,
};

static struct pymem_allocator real_mem, real_object;
static size_t served_bytes_max; /* by the interpreter itself */

/* pymalloc hands a block that is in none of its arenas back to realloc and free. So the few sampled
 * objects are taken from malloc, where it also sends a request for no bytes, and the frees of all
 * the others need no hook. */
static bool samples_from_malloc;

static void *allocate_sampled(const struct pymem_allocator *real, void *context, size_t size,
                              bool clears)
{
    if (!samples_from_malloc)
        return clears ? real->calloc(context, 1, size) : real->malloc(context, size);
    sampler_muted++;
    void *empty = real->malloc(context, 0);
    void *block = empty ? real->realloc(context, empty, size) : NULL;
    sampler_muted--;
    if (!block)
        real->free(context, empty);
    return block && clears ? memset(block, 0, size) : block;
}

static void *move_to_malloc(const struct pymem_allocator *real, void *context, void *block,
                            size_t size)
{
    void *moved = allocate_sampled(real, context, size, false);
    if (!moved)
        return block;
    memcpy(moved, block, size);
    real->free(context, block);
    return moved;
}

/* Whether this reaches malloc's hooks depends on where the old block was, so they keep quiet. */
static inline void *resize(const struct pymem_allocator *real, void *context, void *old,
                           size_t size, const void *caller)
{
    uint32_t id = blocks_may_have(old) ? blocks_detach(old) : 0;
    sampler_muted++;
    void *block = real->realloc(context, old, size);
    sampler_muted--;
    if (!track_resize(id, old, block, size))
        return block;
    uint64_t weight = sampler_count(size, caller);
    if (weight && samples_from_malloc && size <= PYMALLOC_BYTES_MAX)
        block = move_to_malloc(real, context, block, size);
    track_resized(block, size, weight);
    return block;
}

#define DOMAIN_HOOKS(domain)                                                                       \
    TRACK_ALLOCATOR(count_##domain##_malloc, (void *context, size_t size), (context, size), size,  \
                    real_##domain.malloc, allocate_sampled(&real_##domain, context, size, false)); \
    TRACK_ALLOCATOR(count_##domain##_calloc, (void *context, size_t count, size_t size),           \
                    (context, count, size), sampler_product(count, size), real_##domain.calloc,    \
                    allocate_sampled(&real_##domain, context, count *size, true));                 \
    TRACK_DEALLOCATOR(hook_##domain##_free, (void *context, void *block), (context, block),        \
                      real_##domain.free);                                                         \
    static void *hook_##domain##_malloc(void *context, size_t size)                                \
    {                                                                                              \
        return __builtin_expect(size <= PYMALLOC_BYTES_MAX - DEBUG_BYTES_3_7, 1) ||                \
                       size <= served_bytes_max                                                    \
                   ? count_##domain##_malloc(context, size)                                        \
                   : real_##domain.malloc(context, size);                                          \
    }                                                                                              \
    static void *hook_##domain##_calloc(void *context, size_t count, size_t size)                  \
    {                                                                                              \
        return sampler_product(count, size) <= served_bytes_max                                    \
                   ? count_##domain##_calloc(context, count, size)                                 \
                   : real_##domain.calloc(context, count, size);                                   \
    }                                                                                              \
    static void *hook_##domain##_realloc(void *context, void *old, size_t size)                    \
    {                                                                                              \
        return resize(&real_##domain, context, old, size, __builtin_return_address(0));            \
    }                                                                                              \
    static const struct pymem_allocator hooks_##domain = {                                         \
        NULL, hook_##domain##_malloc, hook_##domain##_calloc, hook_##domain##_realloc,             \
        hook_##domain##_free}

DOMAIN_HOOKS(mem);
DOMAIN_HOOKS(object);

/* The context stays, so a thread that allocates meanwhile may see any mix of old and new. */
static void hook_domain(const struct pymem_api *api, int domain, struct pymem_allocator *real,
                        struct pymem_allocator hooks)
{
    api->get(domain, real);
    hooks.context = real->context;
    hooks.free = samples_from_malloc ? real->free : hooks.free;
    api->set(domain, &hooks);
}

void pymem_hook(const struct pymem_api *api)
{
    static atomic_flag is_hooking = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&is_hooking))
        return;
    const char *name = api->name();
    bool is_mimalloc = name && strstr(name, "mimalloc");
    if (is_mimalloc || (name && strstr(name, "pymalloc"))) {
        size_t added = !strstr(name, "debug") ? 0 : api->is_3_7 ? DEBUG_BYTES_3_7 : DEBUG_BYTES;
        served_bytes_max = is_mimalloc ? SIZE_MAX : PYMALLOC_BYTES_MAX - added;
        samples_from_malloc = !is_mimalloc && !added && malloc_is_hooked();
        hook_domain(api, DOMAIN_MEM, &real_mem, hooks_mem);
        hook_domain(api, DOMAIN_OBJECT, &real_object, hooks_object);
    }
    atomic_flag_clear(&is_hooking);
}

bool pymem_is_arena(size_t size)
{
    return served_bytes_max == SIZE_MAX ||
           (served_bytes_max && size & ARENA_SIZES && !(size & (size - 1)));
}
