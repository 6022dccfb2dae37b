#include "capture/remote_modules.h"

#include <limits.h>
#include <sys/param.h>

#include "capture/remote.h"
#include "pyshim/module_headers.h"
#include "signal/modules.h"

#define OBJECTS_MAX 65536
#define HEADERS_MAX 64
#define NOTES_MAX 1024

static void read_build_id(struct wire_module *module, ElfW(Phdr) header)
{
    /* A note that is cut off is read on into zeros. */
    _Alignas(8) unsigned char notes[NOTES_MAX + 2 * WIRE_BUILD_ID_MAX] = {0};
    header.p_memsz = MIN(header.p_memsz, NOTES_MAX);
    remote_read(module->bias + header.p_vaddr, notes, header.p_memsz);
    module_read_build_id(module, (uintptr_t)notes, &header);
}

static bool add_object(struct image *image, const struct modules_process *modules, uint64_t address,
                       const struct link_map *map)
{
    struct modules_headers place;
    ElfW(Phdr) headers[HEADERS_MAX];
    _Alignas(struct wire_module) char bytes[sizeof(struct wire_module) + PATH_MAX] = {0};
    struct wire_module *module = (struct wire_module *)bytes;
    remote_read(address + modules->headers_offset, &place, sizeof place);
    if (place.count > HEADERS_MAX)
        return true;
    remote_read((uintptr_t)place.first, headers, place.count * sizeof *headers);
    if (!module_read_headers(module, map, headers, place.count))
        return map->l_next != NULL;
    for (size_t i = 0; i < place.count; i++)
        if (headers[i].p_type == PT_NOTE)
            read_build_id(module, headers[i]);
    for (size_t i = 0; i < PATH_MAX - 1 && (i == 0 || module->path[i - 1]); i++)
        module->path[i] = (char)peek_byte((uintptr_t)map->l_name, (ptrdiff_t)i);
    module->record = (struct ring_record){sizeof bytes, WIRE_MODULE};
    module->generation = modules->generation;
    return space_add_module(image, &module->record);
}

struct space *remote_modules_space(struct image *image)
{
    struct modules_process modules;
    if (remote_read(image->peer->hello.modules, &modules, sizeof modules) != sizeof modules)
        return NULL;
    struct space *space = space_find(image, modules.generation);
    if (!space)
        return NULL;
    /* Within a generation the list only grows, so the walk resumes where it ended. */
    uint64_t next = space->last_object
                        ? peek_word(space->last_object, offsetof(struct link_map, l_next))
                        : peek_word((uintptr_t)modules.loader, offsetof(struct r_debug, r_map));
    for (int left = OBJECTS_MAX; next && left; left--) {
        struct link_map map;
        if (remote_read(next, &map, sizeof map) != sizeof map ||
            !add_object(image, &modules, next, &map))
            break;
        space->last_object = next;
        next = (uintptr_t)map.l_next;
    }
    return space;
}
