/* The hooks of the native allocators. In each list, what frees comes first. */
#ifndef PYSHIM_MEMORY_FAMILIES_H
#define PYSHIM_MEMORY_FAMILIES_H

#include "memory/redirect.h"

extern const struct redirect malloc_family[];
bool malloc_is_hooked(void);

/* What libc and the C++ libraries build on malloc, but another allocator serves by itself. */
extern const struct redirect malloc_extras[];

extern const struct redirect mmap_family[];

/* As blocks_open. */
bool mappings_open(void);

#endif
