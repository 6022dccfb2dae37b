/* The floor for --memory: a hook on Python's allocators that only passes each call on. */
#include <stddef.h>

/* PyMemAllocatorEx. */
struct allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *realloc, *free;
};

void PyMem_GetAllocator(int domain, struct allocator *allocator);
void PyMem_SetAllocator(int domain, struct allocator *allocator);

static struct allocator real;

static void *pass_malloc(void *context, size_t size)
{
    return real.malloc(context, size);
}

static void *pass_calloc(void *context, size_t count, size_t size)
{
    return real.calloc(context, count, size);
}

/* One allocator serves both of its domains. */
__attribute__((constructor)) static void hook(void)
{
    PyMem_GetAllocator(2, &real);
    struct allocator hooks = {real.context, pass_malloc, pass_calloc, real.realloc, real.free};
    PyMem_SetAllocator(1, &hooks);
    PyMem_SetAllocator(2, &hooks);
}
