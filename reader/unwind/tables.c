#include "unwind/tables.h"

#include <gelf.h>

#include "base/containers.h"
#include "base/text.h"
#include "unwind/arch.h"

/* From an entry point to the end of its last call. */
#define ENTRY_CODE_BYTES 64

struct page_rows {
    uint64_t key;
    struct rule *value;
};

struct unwind_tables {
    const struct binary *binary;
    bool is_open;
    Elf *elf;
    Dwarf_CFI *cfi;
    struct frame_index index;
    uint64_t entry; /* of a program or the loader; else 0 */
    struct page_rows *pages;
    /* The stretch of the file that was last read: libunwind asks for it a byte at a time. */
    uint64_t window_address;
    size_t window_size;
    const unsigned char *window;
};

struct unwind_tables *unwind_tables_new(const struct binary *binary)
{
    struct unwind_tables *tables = xcalloc(1, sizeof *tables);
    tables->binary = binary;
    return tables;
}

void unwind_tables_free(struct unwind_tables *tables)
{
    if (!tables)
        return;
    for (size_t i = 0; i < hmlenu(tables->pages); i++)
        arrfree(tables->pages[i].value);
    hmfree(tables->pages);
    if (tables->cfi)
        dwarf_cfi_end(tables->cfi);
    elf_end(tables->elf);
    free(tables);
}

/* Linkers give an ordinary library an entry point too, at whatever its first function is. */
static uint64_t entry_point(Elf *elf, const char *path)
{
    bool is_runnable = text_starts_with(lbasename(path), "ld-");
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(elf, i, &header); i++)
        is_runnable |= header.p_type == PT_INTERP;
    return is_runnable ? elf64_getehdr(elf)->e_entry : 0;
}

static void open_file(struct unwind_tables *tables)
{
    if (tables->is_open)
        return;
    tables->is_open = true;
    tables->elf = binary_is_intact(tables->binary) ? binary_elf(tables->binary) : NULL;
    tables->index = frame_index_read(tables->elf);
    tables->entry = tables->index.count ? entry_point(tables->elf, tables->binary->path) : 0;
}

const struct frame_index *unwind_tables_index(struct unwind_tables *tables)
{
    open_file(tables);
    return tables->index.count && binary_is_intact(tables->binary) ? &tables->index : NULL;
}

bool unwind_tables_read(struct unwind_tables *tables, uint64_t address, void *bytes, size_t size)
{
    if (address - tables->window_address >= tables->window_size) {
        open_file(tables);
        tables->window_address = address;
        tables->window_size = 0;
        tables->window = binary_bytes_at(tables->elf, address, &tables->window_size);
    }
    size_t into = address - tables->window_address;
    if (size > tables->window_size - into)
        return false;
    memcpy(bytes, tables->window + into, size);
    return true;
}

/* NULL if the file has no usable tables. */
static Dwarf_CFI *open_cfi(struct unwind_tables *tables)
{
    if (!unwind_tables_index(tables))
        return NULL;
    if (!tables->cfi)
        tables->cfi = dwarf_getcfi_elf(tables->elf);
    return tables->cfi;
}

/* The kernel starts a process at an entry point, so the code there has no caller. The loader's has
 * no tables to say so, nor has that of programs from some toolchains. */
static struct rule rule_without_tables(const struct unwind_tables *tables, uint64_t address,
                                       uint64_t *end)
{
    uint64_t entry = tables->entry;
    bool is_root = entry && address - entry < ENTRY_CODE_BYTES;
    uint64_t change = is_root ? entry + ENTRY_CODE_BYTES : entry;
    if (change > address && change < *end)
        *end = change;
    return (struct rule){.kind = is_root ? RULE_ROOT : RULE_NONE};
}

/* The rule at `address`, which holds up to `*end`. */
static struct rule derive_rule(struct unwind_tables *tables, uint64_t address, uint64_t *end)
{
    Dwarf_Frame *frame = NULL;
    if (dwarf_cfi_addrframe(tables->cfi, address, &frame) != 0) {
        uint64_t previous = 0;
        frame_index_around(&tables->index, address, &previous, end);
        return rule_without_tables(tables, address, end);
    }
    dwarf_frame_info(frame, NULL, end, NULL);
    struct rule rule = unwind_arch_rule(frame, address, end);
    free(frame);
    if (*end <= address)
        *end = address + 1;
    return rule;
}

static bool is_same_rule(struct rule a, struct rule b)
{
    return a.kind == b.kind && a.cfa_offset == b.cfa_offset && a.fp_slot == b.fp_slot;
}

static struct rule *derive_rows(struct unwind_tables *tables, uint64_t page)
{
    struct rule *rows = NULL;
    if (!open_cfi(tables)) {
        arrput(rows, (struct rule){.kind = RULE_NONE});
        return rows;
    }
    uint64_t start = page << RULES_PAGE_BITS;
    for (uint64_t address = start, end = 0; address - start < RULES_PAGE_BYTES; address = end) {
        struct rule rule = derive_rule(tables, address, &end);
        if (arrlenu(rows) == RULES_PER_PAGE_MAX - 1) {
            rule = (struct rule){.kind = RULE_COMPLEX};
            end = start + RULES_PAGE_BYTES;
        }
        rule.start = (uint16_t)(address - start);
        if (!rows || !is_same_rule(rule, arrlast(rows)))
            arrput(rows, rule);
    }
    return rows;
}

const struct rule *unwind_tables_rows(struct unwind_tables *tables, uint64_t page)
{
    struct rule *rows = hmget(tables->pages, page);
    if (!rows) {
        rows = derive_rows(tables, page);
        hmput(tables->pages, page, rows);
    }
    return rows;
}

struct rule unwind_tables_known_rule(struct unwind_tables *tables, uint64_t address)
{
    uint64_t page = address >> RULES_PAGE_BITS;
    const struct rule *rows = hmget(tables->pages, page);
    if (!rows)
        return (struct rule){.kind = RULE_MISSING};
    return rules_search((const _Atomic struct rule *)rows, arrlenu(rows),
                        address % RULES_PAGE_BYTES);
}

bool unwind_tables_is_root(struct unwind_tables *tables, uint64_t address)
{
    uint64_t end = 0;
    struct rule rule = unwind_tables_known_rule(tables, address);
    if (rule.kind == RULE_MISSING && open_cfi(tables))
        rule = derive_rule(tables, address, &end);
    return rule.kind == RULE_ROOT;
}

size_t unwind_tables_page_count(const struct unwind_tables *tables)
{
    return hmlenu(tables->pages);
}

uint64_t unwind_tables_page(const struct unwind_tables *tables, size_t index)
{
    return tables->pages[index].key;
}
