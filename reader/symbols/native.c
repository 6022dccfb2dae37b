#include "symbols/native.h"

#include "base/index.h"
#include "symbols/debug_file.h"
#include "symbols/debug_info.h"
#include "symbols/demangle.h"
#include "symbols/source_text.h"

struct native_symbols {
    const struct binary *binary;
    const char *const *debug_dirs;
    struct binary *separate;    /* the debug file, if there is one */
    const struct binary *dwarf; /* whichever of the two has DWARF, until it has been opened */
    struct symbol_table *table;
    struct debug_info *info;
    char **files; /* the source files met so far, from entry 1 */
    uint64_t *file_hashes;
    struct index file_index;
};

struct native_symbols *native_symbols_new(const struct binary *binary)
{
    struct native_symbols *symbols = xcalloc(1, sizeof *symbols);
    symbols->binary = binary;
    arrput(symbols->files, NULL);
    arrput(symbols->file_hashes, 0);
    return symbols;
}

void native_symbols_search(struct native_symbols *symbols, const char *const *debug_dirs)
{
    symbols->debug_dirs = debug_dirs;
}

void native_symbols_free(struct native_symbols *symbols)
{
    if (!symbols)
        return;
    debug_info_free(symbols->info);
    symbol_table_free(symbols->table);
    binary_close(symbols->separate);
    for (size_t i = 0; i < arrlenu(symbols->files); i++)
        free(symbols->files[i]);
    arrfree(symbols->files);
    arrfree(symbols->file_hashes);
    index_free(&symbols->file_index);
    free(symbols);
}

static bool is_intact(const struct native_symbols *symbols)
{
    return binary_is_intact(symbols->binary) &&
           (!symbols->separate || binary_is_intact(symbols->separate));
}

bool native_symbols_cover(struct native_symbols *symbols, uint64_t offset, struct symbol *symbol)
{
    if (!is_intact(symbols))
        return false;
    if (!symbols->table) {
        if (debug_info_is_in(symbols->binary))
            symbols->dwarf = symbols->binary;
        else
            symbols->dwarf = symbols->separate =
                debug_file_open(symbols->binary, symbols->debug_dirs);
        symbols->table = symbol_table_new(symbols->binary, symbols->separate);
    }
    return symbol_table_find(symbols->table, offset, symbol);
}

static uint64_t hash_of(struct native_symbols *symbols, const char *file)
{
    if (!file || *file != '/')
        return 0;
    size_t count = arrlenu(symbols->files);
    uint32_t id = index_find_string(&symbols->file_index, symbols->files, file, count);
    if (id == count) {
        arrput(symbols->files, xstrdup(file));
        arrput(symbols->file_hashes, source_text_hash(file, symbols->binary->mtime_ns));
    }
    return symbols->file_hashes[id];
}

static void add_lines(struct native_symbols *symbols, uint64_t offset, struct native_name **names)
{
    if (symbols->dwarf) {
        symbols->info = debug_info_new(symbols->dwarf);
        symbols->dwarf = NULL;
    }
    if (symbols->info)
        debug_info_describe(symbols->info, offset, names);
    for (size_t i = 0; i < arrlenu(*names); i++)
        (*names)[i].file_hash = hash_of(symbols, (*names)[i].file);
}

struct native_name *native_symbols_find(struct native_symbols *symbols, uint64_t offset)
{
    struct symbol symbol;
    if (!native_symbols_cover(symbols, offset, &symbol))
        return NULL;
    struct native_name *names = NULL;
    arrput(names, (struct native_name){.function = demangle_symbol(symbol.name)});
    if (*symbol.name)
        add_lines(symbols, offset, &names);
    else
        names->first_line = (uint32_t)symbol.start;
    if (is_intact(symbols))
        return names;
    native_names_free(names);
    return NULL;
}

void native_names_free(struct native_name *names)
{
    for (size_t i = 0; i < arrlenu(names); i++) {
        free(names[i].function);
        free(names[i].function_file);
        free(names[i].file);
    }
    arrfree(names);
}

static string_id string_or_none(struct profile *profile, const char *text)
{
    return text ? profile_string(profile, text) : 0;
}

void native_names_apply(struct native_name *names, struct profile *profile, frame_id frame)
{
    place_id place = 0;
    for (size_t i = 0; frame && i < arrlenu(names); i++) {
        const struct native_name *name = &names[i];
        struct function function = {
            .kind = FUNCTION_NATIVE,
            .name = profile_string(profile, name->function),
            .file = string_or_none(profile, name->function_file),
            .first_line = name->first_line,
            .module = profile->frames[frame].module,
        };
        function_id id = profile_function(profile, function);
        string_id file = string_or_none(profile, name->file);
        if (name->file_hash)
            profile_source(profile, (struct source){.path = file, .hash = name->file_hash});
        place = profile_place(profile, (struct place){id, file, name->line, place, 0});
    }
    if (place)
        profile_name_frame(profile, frame, place);
    native_names_free(names);
}

struct module_frames {
    frame_id *lacking; /* a name or a line */
    bool has_lines;
};

static void name_frames(struct profile *profile, module_id module, const frame_id *frames,
                        const char *const *debug_dirs)
{
    struct binary *binary = debug_file_open_module(profile, module, debug_dirs);
    if (!binary)
        return;
    struct native_symbols *symbols = native_symbols_new(binary);
    native_symbols_search(symbols, debug_dirs);
    for (size_t i = 0; i < arrlenu(frames); i++) {
        const struct frame *frame = &profile->frames[frames[i]];
        struct native_name *names = native_symbols_find(symbols, frame->offset);
        const struct function *old = &profile->functions[profile->places[frame->place].function];
        bool adds =
            names && (!frame->place || (!old->name && *names->function) || arrlast(names).line);
        /* A checksum taken now says nothing about the time of the run. */
        for (size_t j = 0; j < arrlenu(names); j++)
            names[j].file_hash = 0;
        native_names_apply(names, profile, adds ? frames[i] : 0);
    }
    native_symbols_free(symbols);
    binary_close(binary);
}

void native_name_missing(struct profile *profile, const char *const *debug_dirs)
{
    size_t module_count = arrlenu(profile->modules);
    struct module_frames *modules = xcalloc(module_count, sizeof *modules);
    for (frame_id id = 1; id < arrlenu(profile->frames); id++) {
        const struct frame *frame = &profile->frames[id];
        if (profile->places[frame->place].line)
            modules[frame->module].has_lines = true;
        else
            arrput(modules[frame->module].lacking, id);
    }
    for (module_id id = 0; id < module_count; id++) {
        /* A recorder that had the debug data and ran to its end has found all there is. */
        if (modules[id].lacking && !(modules[id].has_lines && profile->complete))
            name_frames(profile, id, modules[id].lacking, debug_dirs);
        arrfree(modules[id].lacking);
    }
    free(modules);
}
