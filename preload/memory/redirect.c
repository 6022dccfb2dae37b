#include "memory/redirect.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "signal/arch.h"
#include "signal/python_symbol.h"
#include "signal/state.h"

#define LIST_MAX 32

struct plan {
    const struct redirect *list;
    const struct link_map *exempt;
    struct python_symbol symbols[LIST_MAX]; /* by the list's index; zeros for those left alone */
    size_t count;
};

const ElfW(Phdr) * redirect_segment(const struct link_map *object, unsigned type, uintptr_t address)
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
    if (redirect_segment(object, PT_GNU_RELRO, address | (WIRE_PAGE_BYTES - 1)))
        return PROT_READ;
    unsigned flags = redirect_segment(object, PT_LOAD, address)->p_flags;
    return PROT_READ | (flags & PF_W ? PROT_WRITE : 0) | (flags & PF_X ? PROT_EXEC : 0);
}

static bool write_word(const struct link_map *object, uintptr_t address, uintptr_t value)
{
    int protection = protection_at(object, address);
    uintptr_t page = address & ~(uintptr_t)(WIRE_PAGE_BYTES - 1);
    bool is_sealed = !(protection & PROT_WRITE);
    if (is_sealed && syscall(SYS_mprotect, page, WIRE_PAGE_BYTES, protection | PROT_WRITE) != 0)
        return false;
    *(volatile uintptr_t *)address = value;
    return !is_sealed || syscall(SYS_mprotect, page, WIRE_PAGE_BYTES, protection) == 0;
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

static const char *name_in(const struct link_map *object, const ElfW(Rela) * relocation)
{
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    return names + symbols[ELF64_R_SYM(relocation->r_info)].st_name;
}

/* A slot that is still to be bound lazily gets the hook from the symbol. So the exempt object's
 * are bound here and now. */
static bool rebind(const struct plan *plan, const struct link_map *object,
                   const ElfW(Rela) * relocation)
{
    uintptr_t slot = object->l_addr + relocation->r_offset;
    unsigned type = ELF64_R_TYPE(relocation->r_info);
    if (!arch_relocation_is_address(type) || slot % sizeof slot)
        return true;
    const char *name =
        object == plan->exempt && type == ARCH_CALL_SLOT ? name_in(object, relocation) : NULL;
    for (size_t i = 0; i < plan->count; i++) {
        uintptr_t real = plan->symbols[i].address;
        if (real && name && strcmp(name, plan->list[i].name) == 0)
            return write_word(object, slot, real);
        if (real && object != plan->exempt && *(const uintptr_t *)slot == real)
            return write_word(object, slot, (uintptr_t)plan->list[i].hook);
    }
    return true;
}

static bool rebind_table(const struct plan *plan, const struct link_map *object, long tag,
                         long size_tag, size_t first)
{
    const ElfW(Rela) *relocations = dynamic_table(object, tag);
    size_t count = dynamic_value(object, size_tag) / sizeof *relocations;
    for (size_t i = first; i < count; i++)
        if (!rebind(plan, object, &relocations[i]))
            return false;
    return true;
}

bool redirect_functions(const struct redirect *list, const struct link_map *only,
                        const struct link_map *exempt)
{
    const struct link_map *first = shim.modules.loader->r_map;
    struct plan plan = {.list = list, .exempt = exempt};
    for (; list->name && plan.count < LIST_MAX; list++, plan.count++) {
        struct python_symbol symbol = python_symbol_find(first, list->name);
        if (!symbol.address || (only && symbol.object != only) ||
            ELF64_ST_TYPE(symbol.entry->st_info) != STT_FUNC)
            continue;
        plan.symbols[plan.count] = symbol;
        memcpy(list->real, &symbol.address, sizeof symbol.address);
        if (!write_word(symbol.object, (uintptr_t)&symbol.entry->st_value,
                        (uintptr_t)list->hook - symbol.object->l_addr))
            return false;
    }
    for (const struct link_map *object = first; object; object = object->l_next)
        if (!rebind_table(&plan, object, DT_RELA, DT_RELASZ, dynamic_value(object, DT_RELACOUNT)) ||
            !rebind_table(&plan, object, DT_JMPREL, DT_PLTRELSZ, 0))
            return false;
    return true;
}
