#include "signal/python_symbol.h"

#include "signal/python_object.h"

/* Bounds for a list that another thread is changing. */
#define OBJECTS_MAX 65536
#define CHAIN_MAX 65536

struct python_unexported python_unexported;

struct tables {
    const ElfW(Sym) * symbols;
    const char *names;
    const uint32_t *gnu_hash, *sysv_hash;
};

static struct tables tables_of(const struct link_map *object)
{
    struct tables tables = {0};
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        uintptr_t address = python_symbol_address(object, entry->d_un.d_ptr);
        if (entry->d_tag == DT_SYMTAB)
            tables.symbols = (const ElfW(Sym) *)address;
        else if (entry->d_tag == DT_STRTAB)
            tables.names = (const char *)address;
        else if (entry->d_tag == DT_GNU_HASH)
            tables.gnu_hash = (const uint32_t *)address;
        else if (entry->d_tag == DT_HASH)
            tables.sysv_hash = (const uint32_t *)address;
    }
    return tables;
}

static bool defines(const struct tables *tables, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbol = &tables->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && python_word_is(tables->names + symbol->st_name, name);
}

static uint32_t find_by_gnu_hash(const struct tables *tables, const char *name)
{
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    uint32_t bucket_count = tables->gnu_hash[0];
    uint32_t first = tables->gnu_hash[1];
    const uint32_t *buckets = tables->gnu_hash + 4 + tables->gnu_hash[2] * (sizeof(size_t) / 4);
    uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;
    for (int left = CHAIN_MAX; index && left; left--, index++) {
        uint32_t link = buckets[bucket_count + index - first];
        if ((link | 1) == (hash | 1) && defines(tables, index, name))
            return index;
        if (link & 1)
            break;
    }
    return 0;
}

static uint32_t find_by_sysv_hash(const struct tables *tables, const char *name)
{
    uint32_t hash = 0;
    for (const char *at = name; *at; at++) {
        hash = (hash << 4) + (unsigned char)*at;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    uint32_t bucket_count = tables->sysv_hash[0];
    const uint32_t *buckets = tables->sysv_hash + 2;
    uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;
    for (int left = CHAIN_MAX; index && left; left--, index = buckets[bucket_count + index])
        if (defines(tables, index, name))
            return index;
    return 0;
}

struct python_symbol python_symbol_find(const struct link_map *first, const char *name)
{
    for (size_t i = 0; i < python_unexported.count; i++) {
        const ElfW(Sym) *symbol = python_unexported.symbols[i];
        if (python_word_is(python_unexported.names + symbol->st_name, name))
            return (struct python_symbol){first->l_addr + symbol->st_value, symbol->st_size, first,
                                          symbol};
    }
    const struct link_map *object = first;
    for (int left = OBJECTS_MAX; object && left; left--, object = object->l_next) {
        struct tables tables = tables_of(object);
        uint32_t index = tables.gnu_hash    ? find_by_gnu_hash(&tables, name)
                         : tables.sysv_hash ? find_by_sysv_hash(&tables, name)
                                            : 0;
        if (index)
            return (struct python_symbol){object->l_addr + tables.symbols[index].st_value,
                                          tables.symbols[index].st_size, object,
                                          &tables.symbols[index]};
    }
    return (struct python_symbol){0};
}
