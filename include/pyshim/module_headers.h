/* Fills a wire_module from a loaded object's program headers, for the shim and the reader. */
#ifndef PYSHIM_MODULE_HEADERS_H
#define PYSHIM_MODULE_HEADERS_H

#include <link.h>

#include "pyshim/wire.h"

/* `notes` is where the segment of `header`, a PT_NOTE, can be read. */
static inline void module_read_build_id(struct wire_module *module, uintptr_t notes,
                                        const ElfW(Phdr) * header)
{
    size_t mask = header->p_align == 8 ? 7 : 3;
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= header->p_memsz;) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + at);
        const char *name = (const char *)(note + 1);
        at = (at + sizeof *note + note->n_namesz + mask) & ~mask;
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && name[0] == 'G' &&
            note->n_descsz <= WIRE_BUILD_ID_MAX) {
            module->build_id_size = (uint16_t)note->n_descsz;
            for (size_t i = 0; i < note->n_descsz; i++)
                module->build_id[i] = ((const volatile unsigned char *)notes)[at + i];
        }
        at = (at + note->n_descsz + mask) & ~mask;
    }
}

/* Leaves the build id empty. False if the loader has not finished mapping the object. */
static inline bool module_read_headers(struct wire_module *module, const struct link_map *map,
                                       const ElfW(Phdr) * headers, size_t count)
{
    bool is_mapped = false;
    module->start = UINT64_MAX;
    module->end = 0;
    module->build_id_size = 0;
    for (size_t i = 0; i < count; i++) {
        uintptr_t start = map->l_addr + headers[i].p_vaddr;
        if (headers[i].p_type == PT_LOAD && headers[i].p_flags & PF_X) {
            module->start = start < module->start ? start : module->start;
            module->end = start + headers[i].p_memsz;
        } else if (headers[i].p_type == PT_DYNAMIC) {
            is_mapped = start == (uintptr_t)map->l_ld;
        }
    }
    module->bias = map->l_addr;
    module->is_program = !map->l_prev;
    module->headers_hash =
        wire_hash((const uint64_t *)headers, count * sizeof *headers / sizeof(uint64_t));
    return is_mapped;
}

#endif
