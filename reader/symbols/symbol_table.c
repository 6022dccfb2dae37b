/* libdwfl picks among .symtab, .dynsym and the compressed .gnu_debugdata. Its own search by
 * address reads every symbol each time, and settles for one that merely precedes the address. */
#include "symbols/symbol_table.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/containers.h"
#include "symbols/demangle.h"
#include "symbols/frame_index.h"
#include "symbols/ranges.h"

struct symbol_table {
    Dwfl *session;
    Dwfl_Module *module;
    struct range *ranges; /* each value is the symbol's index */
    Elf *elf;
    struct frame_index index;
    Dwarf_CFI *cfi;
};

static int give_debug_file(Dwfl_Module *module, void **debug, const char *name, Dwarf_Addr base,
                           const char *path, const char *link, GElf_Word crc, char **debug_path)
{
    (void)module, (void)name, (void)base, (void)path, (void)link, (void)crc, (void)debug_path;
    return *debug ? fcntl(((const struct binary *)*debug)->fd, F_DUPFD_CLOEXEC, 0) : -1;
}

static void open_module(struct symbol_table *table, const struct binary *binary,
                        const struct binary *debug)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = give_debug_file};
    table->session = dwfl_begin(&callbacks);
    int fd = table->session ? fcntl(binary->fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (fd < 0)
        return;
    table->module = dwfl_report_elf(table->session, "", binary->path, fd, 0, true);
    if (!table->module) {
        close(fd);
        return;
    }
    void **user_data = NULL;
    dwfl_module_info(table->module, &user_data, NULL, NULL, NULL, NULL, NULL, NULL);
    *user_data = (void *)debug;
    dwfl_report_end(table->session, NULL, NULL);
}

struct symbol_table *symbol_table_new(const struct binary *binary, const struct binary *debug)
{
    struct symbol_table *table = xcalloc(1, sizeof *table);
    open_module(table, binary, debug);
    int count = table->module ? dwfl_module_getsymtab(table->module) : 0;
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr start = 0;
        if (!dwfl_module_getsym_info(table->module, i, &symbol, &start, NULL, NULL, NULL))
            continue;
        int type = GELF_ST_TYPE(symbol.st_info);
        if ((type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) && symbol.st_size &&
            symbol.st_shndx != SHN_UNDEF && symbol.st_name)
            arrput(table->ranges, ((struct range){start, start + symbol.st_size, 0, (uint64_t)i}));
    }
    ranges_sort(table->ranges);
    table->elf = binary_elf(binary);
    table->index = frame_index_read(table->elf);
    table->cfi = table->index.count ? dwarf_getcfi_elf(table->elf) : NULL;
    return table;
}

void symbol_table_free(struct symbol_table *table)
{
    if (!table)
        return;
    dwfl_end(table->session);
    if (table->cfi)
        dwarf_cfi_end(table->cfi);
    elf_end(table->elf);
    arrfree(table->ranges);
    free(table);
}

/* Lower is better: exported, then with the fewest leading underscores, then short. */
static uint64_t obscurity(const char *name, const GElf_Sym *symbol)
{
    uint64_t is_local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL;
    uint64_t underscores = demangle_is_mangled(name) ? 0 : strspn(name, "_");
    return is_local << 63 | underscores << 32 | strcspn(name, "@");
}

static bool find_unnamed(const struct symbol_table *table, uint64_t address, struct symbol *symbol)
{
    Dwarf_Frame *frame = NULL;
    if (dwarf_cfi_addrframe(table->cfi, address, &frame) != 0)
        return false;
    *symbol = (struct symbol){.name = ""};
    frame_index_around(&table->index, address, &symbol->start, &symbol->end);
    /* The last function has none after it to end it: its own rules must. */
    bool is_last = symbol->end == UINT64_MAX;
    for (; is_last && dwarf_frame_info(frame, NULL, &symbol->end, NULL) >= 0;
         address = symbol->end) {
        free(frame);
        frame = NULL;
        if (symbol->end <= address || dwarf_cfi_addrframe(table->cfi, symbol->end, &frame) != 0)
            break;
    }
    free(frame);
    return true;
}

bool symbol_table_find(const struct symbol_table *table, uint64_t address, struct symbol *symbol)
{
    const struct range *last = ranges_find(table->ranges, address);
    if (!last)
        return find_unnamed(table, address, symbol);
    uint64_t best = UINT64_MAX;
    for (size_t i = (size_t)(last - table->ranges) + 1;
         i-- && table->ranges[i].start == last->start;) {
        const struct range *alias = &table->ranges[i];
        GElf_Sym entry;
        GElf_Addr start = 0;
        const char *name = dwfl_module_getsym_info(table->module, (int)alias->value, &entry, &start,
                                                   NULL, NULL, NULL);
        if (name && address < alias->end && obscurity(name, &entry) <= best) {
            best = obscurity(name, &entry);
            *symbol = (struct symbol){name, alias->start, alias->end};
        }
    }
    return best != UINT64_MAX;
}
