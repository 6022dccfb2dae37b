/* What the hooks of every allocator do once the quick tests have failed. None changes errno. */
#ifndef PYSHIM_MEMORY_TRACK_H
#define PYSHIM_MEMORY_TRACK_H

#include "memory/blocks.h"
#include "memory/sampler.h"

/* Defines a hook that returns `call`, a new block of `size` bytes, or `sampled_call` if that is to
 * be recorded. Its quick path needs no stack frame, and leaves by a jump. The parameters and
 * arguments stand in parentheses. */
#define TRACK_ALLOCATOR(name, parameters, arguments, size, call, sampled_call)                     \
    __attribute__((noinline)) static void *name##_sampled parameters                               \
    {                                                                                              \
        uint64_t weight = sampler_weigh(size, __builtin_return_address(0));                        \
        return weight ? track_new(sampled_call, size, weight) : call arguments;                    \
    }                                                                                              \
    static void *name parameters                                                                   \
    {                                                                                              \
        return sampler_skips(size) ? call arguments : name##_sampled arguments;                    \
    }                                                                                              \
    struct track_takes_a_semicolon

/* The same for a function that frees `block`. */
#define TRACK_DEALLOCATOR(name, parameters, arguments, call)                                       \
    __attribute__((noinline)) static void name##_sampled parameters                                \
    {                                                                                              \
        track_free(block);                                                                         \
        call arguments;                                                                            \
    }                                                                                              \
    static void name parameters                                                                    \
    {                                                                                              \
        if (blocks_may_have(block))                                                                \
            name##_sampled arguments;                                                              \
        else                                                                                       \
            call arguments;                                                                        \
    }                                                                                              \
    struct track_takes_a_semicolon

/* Returns `block`, which may be NULL. */
void *track_new(void *block, size_t size, uint64_t weight);

/* Comes before the free itself, after which another thread may be given the address. */
void track_free(const void *block);

#define TRACK_RESIZED_BYTES_MIN 8192

bool track_resize_known(uint32_t id, const void *old, const void *block, size_t size);
void track_resized_notable(const void *block, size_t size, uint64_t weight);

/* Follows a realloc of `old`, for which blocks_detach gave `id` beforehand. Returns whether its
 * result, `block`, counts as a new block: the caller then weighs it and calls track_resized. */
static inline bool track_resize(uint32_t id, const void *old, const void *block, size_t size)
{
    return id ? track_resize_known(id, old, block, size) : block != NULL;
}

static inline void track_resized(const void *block, size_t size, uint64_t weight)
{
    if (weight || size >= TRACK_RESIZED_BYTES_MIN)
        track_resized_notable(block, size, weight);
}

#endif
