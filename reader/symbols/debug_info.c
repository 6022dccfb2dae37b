#include "symbols/debug_info.h"

#include <dwarf.h>
#include <gelf.h>
#include <libdeflate.h>

#include "base/index.h"
#include "symbols/demangle.h"
#include "symbols/line_table.h"
#include "symbols/scopes.h"

#define ORIGINS_MAX 16
#define DEFLATE_RATIO_MAX 1032

struct unit_lines {
    uint64_t offset; /* in .debug_line */
    struct line_table *table;
};

struct debug_info {
    Elf *elf;
    Dwarf *dwarf;
    struct scopes *scopes;
    void **inflated; /* the contents of sections */
    Elf_Data *line_section;
    struct unit_lines *lines; /* from entry 1 */
    struct index line_index;
};

static Elf_Scn *find_section(Elf *elf, const char *wanted, GElf_Shdr *header)
{
    size_t names = 0;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (name && header->sh_type != SHT_NOBITS && strcmp(name, wanted) == 0)
            return section;
    }
    return NULL;
}

bool debug_info_is_in(const struct binary *binary)
{
    GElf_Shdr header;
    Elf *elf = binary_elf(binary);
    bool found = find_section(elf, ".debug_info", &header);
    elf_end(elf);
    return found;
}

/* libdw inflates every compressed section that it knows, and these are large and of no use here.
 * The change is to our private mapping. */
static void hide_unused_sections(Elf *elf)
{
    static const char *const unused[] = {".debug_loc", ".debug_loclists", ".debug_macro",
                                         ".debug_frame", ".debug_aranges"};
    for (size_t i = 0; i < ARRAY_SIZE(unused); i++) {
        GElf_Shdr header;
        Elf_Scn *section = find_section(elf, unused[i], &header);
        if (section) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
    }
}

/* Distributions compress their debug files, and zlib would take three times as long as this. */
static void inflate_section(struct debug_info *info, struct libdeflate_decompressor *inflater,
                            const char *name)
{
    GElf_Shdr header;
    GElf_Chdr compression;
    Elf_Scn *section = find_section(info->elf, name, &header);
    Elf_Data *raw = section ? elf_rawdata(section, NULL) : NULL;
    if (!raw || !gelf_getchdr(section, &compression) || compression.ch_type != ELFCOMPRESS_ZLIB ||
        compression.ch_size / DEFLATE_RATIO_MAX > raw->d_size)
        return;
    void *bytes = malloc(compression.ch_size);
    arrput(info->inflated, bytes);
    if (!bytes || libdeflate_zlib_decompress(inflater, (char *)raw->d_buf + sizeof compression,
                                             raw->d_size - sizeof compression, bytes,
                                             compression.ch_size, NULL) != LIBDEFLATE_SUCCESS)
        return;
    /* Which of the two libdw reads depends on its version. */
    Elf_Data *both[] = {raw, elf_getdata(section, NULL)};
    for (size_t i = 0; i < ARRAY_SIZE(both); i++)
        *both[i] = (Elf_Data){bytes, ELF_T_BYTE, EV_CURRENT, compression.ch_size, 0, 1};
    header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    gelf_update_shdr(section, &header);
}

struct debug_info *debug_info_new(const struct binary *binary)
{
    static const char *const large[] = {".debug_info", ".debug_abbrev",   ".debug_line",
                                        ".debug_str",  ".debug_rnglists", ".debug_ranges"};
    struct debug_info *info = xcalloc(1, sizeof *info);
    info->elf = binary_elf(binary);
    hide_unused_sections(info->elf);
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    for (size_t i = 0; inflater && i < ARRAY_SIZE(large); i++)
        inflate_section(info, inflater, large[i]);
    libdeflate_free_decompressor(inflater);
    info->dwarf = info->elf ? dwarf_begin_elf(info->elf, DWARF_C_READ, NULL) : NULL;
    if (!info->dwarf) {
        debug_info_free(info);
        return NULL;
    }
    GElf_Shdr header;
    info->line_section = elf_getdata(find_section(info->elf, ".debug_line", &header), NULL);
    arrput(info->lines, (struct unit_lines){0});
    info->scopes = scopes_new(info->dwarf);
    return info;
}

void debug_info_free(struct debug_info *info)
{
    if (!info)
        return;
    for (size_t i = 0; i < arrlenu(info->lines); i++)
        line_table_free(info->lines[i].table);
    arrfree(info->lines);
    index_free(&info->line_index);
    scopes_free(info->scopes);
    dwarf_end(info->dwarf);
    elf_end(info->elf);
    for (size_t i = 0; i < arrlenu(info->inflated); i++)
        free(info->inflated[i]);
    arrfree(info->inflated);
    free(info);
}

static const char *string_of(Dwarf_Die *die, int name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint32_t number_of(Dwarf_Die *die, int name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number);
    return (uint32_t)number;
}

/* One spelling for each file, absolute unless the build has hidden its folder. */
static char *source_path(Dwarf_Die *unit, const char *file)
{
    if (!file)
        return NULL;
    const char *folder = *file == '/' ? NULL : string_of(unit, DW_AT_comp_dir);
    char *path = folder && *folder == '/' ? concat(folder, "/", file, NULL) : xstrdup(file);
    for (char *dot = path; (dot = strstr(dot, "/./"));)
        memmove(dot, dot + 2, strlen(dot + 2) + 1);
    char *resolved = *path == '/' && strstr(path, "/../") ? realpath(path, NULL) : NULL;
    if (!resolved)
        return path;
    free(path);
    return resolved;
}

static char *file_at(const struct debug_info *info, Dwarf_Die *unit, uint64_t index)
{
    /* A unit may be in another file: a split one, or one that dwz shares between binaries. */
    Elf_Data *section = dwarf_cu_getdwarf(unit->cu) == info->dwarf ? info->line_section : NULL;
    return source_path(unit, dwarf_filesrc(line_table_files(section, unit), index, NULL, NULL));
}

static char *file_of(const struct debug_info *info, Dwarf_Die *die, int name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index = 0;
    Dwarf_Die unit;
    Dwarf_Half version = 0;
    if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &index) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
        (index == 0 && version < 5))
        return NULL;
    return file_at(info, &unit, index);
}

static void describe_line(struct debug_info *info, struct native_name *name, Dwarf_Die *unit,
                          uint64_t address)
{
    Dwarf_Attribute attribute;
    struct unit_lines lines = {0};
    if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &lines.offset) != 0)
        return;
    uint32_t id = INDEX_INTERN(&info->line_index, info->lines, lines, sizeof lines.offset);
    if (!info->lines[id].table)
        info->lines[id].table = line_table_new(info->line_section, lines.offset);
    uint32_t file = 0;
    if (line_table_find(info->lines[id].table, address, &file, &name->line))
        name->file = file_at(info, unit, file);
}

/* The entry that declares what `die` defines or is a copy of. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    for (int i = 0; i < ORIGINS_MAX; i++) {
        if ((!dwarf_attr(&die, DW_AT_abstract_origin, &attribute) &&
             !dwarf_attr(&die, DW_AT_specification, &attribute)) ||
            !dwarf_formref_die(&attribute, &origin))
            break;
        die = origin;
    }
    return die;
}

static bool is_in_c(Dwarf_Die *unit)
{
    int language = dwarf_srclang(unit);
    return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

/* An unmangled linkage name is an internal alias, such as glibc's __GI_ names. */
static char *inlined_name(Dwarf_Die *unit, Dwarf_Die *call)
{
    const char *linkage = string_of(call, DW_AT_linkage_name);
    if (!linkage)
        linkage = string_of(call, DW_AT_MIPS_linkage_name);
    if (linkage && demangle_is_mangled(linkage))
        return demangle_symbol(linkage);
    const char *name = string_of(call, DW_AT_name);
    if (!name || is_in_c(unit))
        return xstrdup(name ? name : "(inlined)");
    Dwarf_Die declaration = declaration_of(*call);
    return scopes_qualified_name(&declaration);
}

/* GCC describes the split-off part of a function as a call to itself from its first line. */
static bool is_own_part(Dwarf_Die *outer, Dwarf_Die *call)
{
    return declaration_of(*outer).addr == declaration_of(*call).addr &&
           number_of(call, DW_AT_call_line) == number_of(call, DW_AT_decl_line);
}

static void describe_function(const struct debug_info *info, struct native_name *name,
                              Dwarf_Die *die)
{
    name->function_file = file_of(info, die, DW_AT_decl_file);
    name->first_line = number_of(die, DW_AT_decl_line);
}

void debug_info_describe(struct debug_info *info, uint64_t address, struct native_name **names)
{
    Dwarf_Die found[SCOPES_DEPTH_MAX];
    size_t count = scopes_find(info->scopes, address, found);
    if (!count)
        return;
    Dwarf_Die *unit = &found[0];
    if (count > 1)
        describe_function(info, &arrlast(*names), &found[1]);
    for (size_t i = 2; i < count; i++) {
        if (is_own_part(&found[i - 1], &found[i]))
            continue;
        arrlast(*names).file = file_of(info, &found[i], DW_AT_call_file);
        arrlast(*names).line = number_of(&found[i], DW_AT_call_line);
        arrput(*names, (struct native_name){.function = inlined_name(unit, &found[i])});
        describe_function(info, &arrlast(*names), &found[i]);
    }
    describe_line(info, &arrlast(*names), unit, address);
}
