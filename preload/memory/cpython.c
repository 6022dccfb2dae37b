#include "memory/cpython.h"

#include <string.h>

#include "memory/redirect.h"
#include "memory/track.h"
#include "signal/guard.h"
#include "signal/python_object.h"
#include "signal/python_symbol.h"
#include "signal/state.h"

/* pymalloc passes larger requests to malloc, whose hook counts them. */
#define PYMALLOC_BYTES_MAX 512
/* What the debug hooks add to a request. */
#define DEBUG_BYTES 24
#define DEBUG_BYTES_3_7 32

/* Up to 3.9; from 3.10 on; with huge pages. */
#define ARENA_SIZES (256U << 10 | 1U << 20 | 2U << 20)

#define PLACE_DEPTH 3

/* PyMemAllocatorEx and PyMemAllocatorDomain. */
struct allocator {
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

struct interpreter {
    const struct link_map *object; /* NULL if there is none */
    uint32_t generation;
    int (*is_finalizing)(void);
    const char *(*allocator_name)(void); /* NULL once anyone has hooked them */
    void (*get_allocator)(int domain, struct allocator *allocator);
    void (*set_allocator)(int domain, struct allocator *allocator);
    size_t debug_bytes;
};

static struct interpreter interpreter;
static struct allocator real_mem, real_object;
static size_t served_bytes_max; /* by the interpreter itself */

#define DOMAIN_HOOKS(domain)                                                                       \
    TRACK_ALLOCATOR(count_##domain##_malloc, (void *context, size_t size), (context, size), size,  \
                    real_##domain.malloc);                                                         \
    TRACK_ALLOCATOR(count_##domain##_calloc, (void *context, size_t count, size_t size),           \
                    (context, count, size), sampler_product(count, size), real_##domain.calloc);   \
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
    static const struct allocator hooks_##domain = {NULL, hook_##domain##_malloc,                  \
                                                    hook_##domain##_calloc,                        \
                                                    hook_##domain##_realloc, hook_##domain##_free}

/* Whether this reaches malloc's hooks depends on where the old block was, so they keep quiet. */
static inline void *resize(const struct allocator *real, void *context, void *old, size_t size,
                           const void *caller)
{
    uint32_t id = blocks_may_have(old) ? blocks_detach(old) : 0;
    sampler_muted++;
    void *block = real->realloc(context, old, size);
    sampler_muted--;
    track_resize(id, old, block, size, caller);
    return block;
}

DOMAIN_HOOKS(mem);
DOMAIN_HOOKS(object);

/* The context stays, so a thread that allocates meanwhile may see any mix of old and new. */
static void hook_domain(int domain, struct allocator *real, struct allocator hooks)
{
    interpreter.get_allocator(domain, real);
    hooks.context = real->context;
    interpreter.set_allocator(domain, &hooks);
}

static void hook_allocators(void)
{
    static atomic_flag is_hooking = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&is_hooking))
        return;
    const char *name = interpreter.allocator_name();
    bool is_mimalloc = name && strstr(name, "mimalloc");
    if (is_mimalloc || (name && strstr(name, "pymalloc"))) {
        size_t added = strstr(name, "debug") ? interpreter.debug_bytes : 0;
        served_bytes_max = is_mimalloc ? SIZE_MAX : PYMALLOC_BYTES_MAX - added;
        hook_domain(DOMAIN_MEM, &real_mem, hooks_mem);
        hook_domain(DOMAIN_OBJECT, &real_object, hooks_object);
    }
    atomic_flag_clear(&is_hooking);
}

static void *look_up(const struct link_map *object, const char *name)
{
    return (void *)python_symbol_find(object, name).address;
}

static void find(void *unused)
{
    (void)unused;
    uint32_t generation = atomic_load(&shim.modules.generation);
    struct python_symbol setter =
        python_symbol_find(shim.modules.loader->r_map, "PyMem_SetAllocator");
    const struct link_map *object = setter.object;
    void *is_finalizing = look_up(object, "Py_IsFinalizing");
    void *name = look_up(object, "_PyMem_GetCurrentAllocatorName");
    /* Threads that race here store the same values, and the two that are tested come last. */
    interpreter.is_finalizing = is_finalizing ? is_finalizing : look_up(object, "_Py_IsFinalizing");
    interpreter.allocator_name = name ? name : look_up(object, "_PyMem_GetAllocatorsName");
    interpreter.debug_bytes = name ? DEBUG_BYTES : DEBUG_BYTES_3_7;
    interpreter.get_allocator = look_up(object, "PyMem_GetAllocator");
    interpreter.set_allocator = (void *)setter.address;
    atomic_thread_fence(memory_order_release);
    interpreter.object = interpreter.is_finalizing && interpreter.allocator_name ? object : NULL;
    interpreter.generation = generation;
}

/* A library may have been unloaded since it was found. */
static bool has_interpreter(void)
{
    if (interpreter.object && interpreter.generation == atomic_load(&shim.modules.generation))
        return true;
    return guard_run(find, NULL) && interpreter.object;
}

bool cpython_claims_mapping(size_t size, const void *caller)
{
    if (size < (256U << 10) || !has_interpreter() ||
        !redirect_segment(interpreter.object, PT_LOAD, (uintptr_t)caller))
        return false;
    hook_allocators();
    bool is_arena = size & ARENA_SIZES && !(size & (size - 1));
    return served_bytes_max == SIZE_MAX || (served_bytes_max && is_arena);
}

static void ask_finalizing(void *answer)
{
    *(bool *)answer = interpreter.is_finalizing();
}

void cpython_watch(uint64_t now_ns)
{
    const struct thread *thread = this_thread;
    bool is_finalizing = false;
    if (!thread || thread->python.runtime.finding != PYTHON_READY || !has_interpreter() ||
        !guard_run(ask_finalizing, &is_finalizing))
        return;
    _Atomic uint64_t *teardown_ns = &shim.shared->memory.teardown_ns;
    if (is_finalizing == (atomic_load(teardown_ns) != 0))
        return;
    atomic_store(teardown_ns, is_finalizing ? now_ns : 0);
    /* A new interpreter may have reset its allocators, and needs no new mapping for a while. */
    if (!is_finalizing)
        hook_allocators();
}

struct place {
    const struct python_layout *layout;
    uintptr_t state;
    uint64_t hash;
};

static void hash_frames(void *argument)
{
    struct place *place = argument;
    const struct python_layout *layout = place->layout;
    uintptr_t frame =
        layout->state_cframe
            ? peek_word(peek_word(place->state, layout->state_cframe), layout->cframe_frame)
            : peek_word(place->state, layout->state_frame);
    for (int i = 0; i < PLACE_DEPTH && frame; i++) {
        place->hash = wire_mix(place->hash + (uint32_t)peek_int(frame, layout->frame_instruction),
                               layout->minor <= 10 ? peek_word(frame, layout->frame_code) : 0);
        frame = peek_word(frame, layout->frame_previous);
    }
}

uint64_t cpython_place(struct thread *thread)
{
    /* The thread state that the last sample found. */
    struct place place = {&thread->python.runtime.layout, thread->python.chain.state, 0};
    if (place.state && !guard_run(hash_frames, &place) && !thread->busy)
        thread->python.chain.state = 0;
    return place.hash;
}
