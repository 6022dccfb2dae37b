#include "memory/memory.h"

#include <pthread.h>

#include "memory/blocks.h"
#include "memory/families.h"
#include "notice.h"
#include "signal/python_symbol.h"
#include "signal/state.h"

static bool is_on;

static bool open_tables(void)
{
    if (!mappings_open() || !blocks_open())
        return false;
    atomic_store(&shim.shared->memory.is_on, 1);
    return true;
}

static void before_fork(void)
{
    if (blocks_are_open())
        atomic_store(&shim.shared->memory.has_forked, 1);
}

static bool hook_allocators(void)
{
    const struct link_map *program = shim.modules.loader->r_map;
    const struct link_map *allocator = python_symbol_find(program, "malloc").object;
    if (allocator == python_symbol_find(program, "gnu_get_libc_version").object)
        return redirect_functions(malloc_family, NULL, NULL) &&
               redirect_functions(mmap_family, NULL, NULL);
    /* The program's calls to it cannot be seen, so neither could the end of many blocks. */
    if (allocator == program) {
        notice_once("this program has its own malloc, so only the memory that it maps and Python's "
                    "small objects are recorded");
        return redirect_functions(mmap_family, NULL, NULL);
    }
    /* What such an allocator maps, or asks of itself, is what it hands out. */
    return redirect_functions(malloc_extras, allocator, allocator) &&
           redirect_functions(malloc_family, NULL, allocator) &&
           redirect_functions(mmap_family, NULL, allocator);
}

void memory_start(void)
{
    is_on = open_tables();
    if (!is_on || !hook_allocators())
        notice_once("cannot hook the allocators: %m; memory is recorded in part or not at all");
    pthread_atfork(before_fork, NULL, NULL);
}

void memory_restart(void)
{
    if (is_on)
        open_tables();
}
