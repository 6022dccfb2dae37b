#include "signal/modules.h"

#include <limits.h>

#include "pyshim/module_headers.h"
#include "signal/arch.h"
#include "signal/guard.h"
#include "signal/state.h"

/* Bounds a walk of a list that another thread is changing. */
#define MODULES_MAX 65536

struct description {
    struct thread *thread;
    bool had_room;
};

/* False if the loader has not finished mapping the object. */
static bool read_headers(struct wire_module *module, const struct link_map *map)
{
    const struct modules_headers *headers =
        (const struct modules_headers *)((const char *)map + shim.modules.headers_offset);
    if (!headers->first || !module_read_headers(module, map, headers->first, headers->count))
        return false;
    for (const ElfW(Phdr) *header = headers->first; header < headers->first + headers->count;
         header++)
        if (header->p_type == PT_NOTE)
            module_read_build_id(module, map->l_addr + header->p_vaddr, header);
    return true;
}

static uint64_t add_to_hash(uint64_t hash, const struct link_map *map)
{
    return wire_mix(wire_mix(hash, (uintptr_t)map), (uintptr_t)map->l_ld);
}

/* The first object that the ring has not carried. The list is append-only between unloads, and
 * this is where those that bypass dlclose, such as a failed dlopen's, are noticed. */
static const struct link_map *first_new(struct modules_thread *sent)
{
    const struct link_map *map = shim.modules.loader->r_map;
    uint32_t generation = atomic_load(&shim.modules.generation);
    if (generation == sent->generation) {
        uint64_t hash = 0;
        for (uint32_t i = 0; i < sent->count && map; i++, map = map->l_next)
            hash = add_to_hash(hash, map);
        if (hash == sent->hash)
            return map;
        generation = atomic_fetch_add(&shim.modules.generation, 1) + 1;
    }
    *sent = (struct modules_thread){.generation = generation};
    return shim.modules.loader->r_map;
}

static void describe(void *argument)
{
    struct description *description = argument;
    struct ring_writer *ring = &description->thread->ring;
    struct modules_thread *sent = &description->thread->modules;
    for (const struct link_map *map = first_new(sent); map && sent->count < MODULES_MAX;
         map = map->l_next) {
        size_t length = 0;
        while (length < PATH_MAX && map->l_name[length])
            length++;
        struct wire_module *module = ring_reserve(ring, WIRE_MODULE, sizeof *module + length + 1);
        description->had_room = module != NULL;
        if (!module)
            return;
        if (read_headers(module, map)) {
            module->generation = sent->generation;
            arch_copy(module->path, map->l_name, length);
            module->path[length] = '\0';
            ring_commit(ring);
        } else if (!map->l_next) {
            return;
        }
        sent->count++;
        sent->hash = add_to_hash(sent->hash, map);
    }
}

bool modules_describe(struct thread *thread)
{
    struct description description = {thread, true};
    guard_run(describe, &description);
    return description.had_room;
}
