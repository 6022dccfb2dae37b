#include "signal/modules.h"

#include <limits.h>

#include "signal/arch.h"
#include "signal/guard.h"
#include "signal/state.h"

/* Bounds a walk of a list that another thread is changing. */
#define MODULES_MAX 65536

struct description {
    struct thread *thread;
    bool had_room;
};

static void read_build_id(struct wire_module *module, uintptr_t notes, const ElfW(Phdr) * header)
{
    size_t mask = header->p_align == 8 ? 7 : 3;
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= header->p_memsz;) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + at);
        const char *name = (const char *)(note + 1);
        at = (at + sizeof *note + note->n_namesz + mask) & ~mask;
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && name[0] == 'G' &&
            note->n_descsz <= WIRE_BUILD_ID_MAX) {
            module->build_id_size = (uint16_t)note->n_descsz;
            arch_copy(module->build_id, (const void *)(notes + at), note->n_descsz);
        }
        at = (at + note->n_descsz + mask) & ~mask;
    }
}

/* False if the loader has not finished mapping the object. */
static bool read_headers(struct wire_module *module, const struct link_map *map)
{
    const struct modules_headers *headers =
        (const struct modules_headers *)((const char *)map + shim.modules.headers_offset);
    if (!headers->first)
        return false;
    bool is_mapped = false;
    module->start = UINT64_MAX;
    module->end = 0;
    module->build_id_size = 0;
    for (size_t i = 0; i < headers->count; i++) {
        const ElfW(Phdr) *header = &headers->first[i];
        uintptr_t start = map->l_addr + header->p_vaddr;
        if (header->p_type == PT_LOAD && header->p_flags & PF_X) {
            module->start = start < module->start ? start : module->start;
            module->end = start + header->p_memsz;
        } else if (header->p_type == PT_NOTE) {
            read_build_id(module, start, header);
        } else if (header->p_type == PT_DYNAMIC) {
            is_mapped = start == (uintptr_t)map->l_ld;
        }
    }
    module->bias = map->l_addr;
    module->is_program = !map->l_prev;
    module->headers_hash = wire_hash((const uint64_t *)headers->first,
                                     headers->count * sizeof *headers->first / sizeof(uint64_t));
    return is_mapped;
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
