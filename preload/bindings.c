#include "bindings.h"

#include <sys/mman.h>
#include <unistd.h>

#include "signal/arch.h"
#include "signal/python_symbol.h"
#include "signal/state.h"

struct change {
    uintptr_t (*choose)(struct binding binding, const void *argument);
    const void *argument;
};

const ElfW(Phdr) * bindings_segment(const struct link_map *object, unsigned type, uintptr_t address)
{
    const struct modules_headers *headers =
        (const void *)((const char *)object + shim.modules.headers_offset);
    for (const ElfW(Phdr) *at = headers->first; at < headers->first + headers->count; at++)
        if (at->p_type == type && address - object->l_addr - at->p_vaddr < at->p_memsz)
            return at;
    return NULL;
}

static int protection_at(const struct link_map *object, uintptr_t address)
{
    /* The loader seals only the pages that end within this segment. */
    if (bindings_segment(object, PT_GNU_RELRO, address | (PAGE_BYTES - 1)))
        return PROT_READ;
    unsigned flags = bindings_segment(object, PT_LOAD, address)->p_flags;
    return PROT_READ | (flags & PF_W ? PROT_WRITE : 0) | (flags & PF_X ? PROT_EXEC : 0);
}

bool bindings_write(const struct link_map *object, uintptr_t *word, uintptr_t value)
{
    uintptr_t address = (uintptr_t)word;
    int protection = protection_at(object, address);
    uintptr_t page = address & ~(uintptr_t)(PAGE_BYTES - 1);
    bool is_sealed = !(protection & PROT_WRITE);
    if (is_sealed && syscall(SYS_mprotect, page, PAGE_BYTES, protection | PROT_WRITE) != 0)
        return false;
    *(volatile uintptr_t *)word = value;
    return !is_sealed || syscall(SYS_mprotect, page, PAGE_BYTES, protection) == 0;
}

static uintptr_t dynamic_value(const struct link_map *object, long tag)
{
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

static const void *dynamic_table(const struct link_map *object, long tag)
{
    return (const void *)python_symbol_address(object, dynamic_value(object, tag));
}

const char *bindings_name(struct binding binding)
{
    const ElfW(Sym) *symbols = dynamic_table(binding.object, DT_SYMTAB);
    const char *names = dynamic_table(binding.object, DT_STRTAB);
    return names + symbols[ELF64_R_SYM(binding.relocation->r_info)].st_name;
}

static bool change_table(struct change change, const struct link_map *object, long tag,
                         long size_tag, size_t first)
{
    const ElfW(Rela) *relocations = dynamic_table(object, tag);
    size_t count = dynamic_value(object, size_tag) / sizeof *relocations;
    for (size_t i = first; i < count; i++) {
        uintptr_t address = object->l_addr + relocations[i].r_offset;
        if (!arch_relocation_is_address(ELF64_R_TYPE(relocations[i].r_info)) ||
            address % sizeof address)
            continue;
        struct binding binding = {object, &relocations[i], (uintptr_t *)address};
        uintptr_t value = change.choose(binding, change.argument);
        if (value != *binding.word && !bindings_write(object, binding.word, value))
            return false;
    }
    return true;
}

bool bindings_change(uintptr_t (*choose)(struct binding binding, const void *argument),
                     const void *argument)
{
    struct change change = {choose, argument};
    for (const struct link_map *object = shim.modules.loader->r_map; object;
         object = object->l_next)
        if (!change_table(change, object, DT_RELA, DT_RELASZ,
                          dynamic_value(object, DT_RELACOUNT)) ||
            !change_table(change, object, DT_JMPREL, DT_PLTRELSZ, 0))
            return false;
    return true;
}
