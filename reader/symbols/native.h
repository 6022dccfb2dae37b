/* Names for addresses in ELF files. Uses no stb_ds map, so it can run on a thread of its own. */
#ifndef PYSHIM_SYMBOLS_NATIVE_H
#define PYSHIM_SYMBOLS_NATIVE_H

#include "profile/profile.h"
#include "symbols/binary.h"
#include "symbols/symbol_table.h"

/* One of the calls inlined at an address. A function that only unwind tables describe has the name
 * "", and its address as its first line. */
struct native_name {
    char *function;      /* demangled */
    char *function_file; /* NULL without debug data */
    char *file;
    uint32_t first_line, line;
    uint64_t file_hash; /* source_text_hash of `file` */
};

struct native_symbols;

/* Reads nothing until it is asked for a name. `binary` must outlive it. */
struct native_symbols *native_symbols_new(const struct binary *binary);
void native_symbols_free(struct native_symbols *symbols);

/* Further folders to search for debug files: a NULL-ended list that outlives `symbols`, or NULL. */
void native_symbols_search(struct native_symbols *symbols, const char *const *debug_dirs);

/* As symbol_table_find does. Reads no DWARF. */
bool native_symbols_cover(struct native_symbols *symbols, uint64_t offset, struct symbol *symbol);

/* An stb_ds array, outermost call first, or NULL if the ELF address `offset` is in no function. */
struct native_name *native_symbols_find(struct native_symbols *symbols, uint64_t offset);

void native_names_free(struct native_name *names);

/* Gives `frame` the place that `names` describe, if there are any, and frees them.
 * Frame 0 only frees them. */
void native_names_apply(struct native_name *names, struct profile *profile, frame_id frame);

/* Names the frames that have no name or no line yet, from files on this machine that match their
 * modules. `debug_dirs` is a NULL-ended list of further folders to search, or NULL. */
void native_name_missing(struct profile *profile, const char *const *debug_dirs);

#endif
