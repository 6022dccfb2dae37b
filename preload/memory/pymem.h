/* Hooks on the interpreter's own allocators, pymalloc and mimalloc. */
#ifndef PYSHIM_MEMORY_PYMEM_H
#define PYSHIM_MEMORY_PYMEM_H

#include <stdbool.h>
#include <stddef.h>

#define PYMEM_ARENA_BYTES_MIN (256U << 10)

struct pymem_allocator;

struct pymem_api {
    const char *(*name)(void); /* NULL once anyone has hooked an allocator */
    void (*get)(int domain, struct pymem_allocator *allocator);
    void (*set)(int domain, struct pymem_allocator *allocator);
    bool is_3_7;
};

/* Does nothing if they have been hooked, by whomever, or are plain malloc. */
void pymem_hook(const struct pymem_api *api);

/* Whether a mapping that the interpreter makes is for objects that the hooks count. */
bool pymem_is_arena(size_t size);

#endif
