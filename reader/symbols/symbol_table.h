/* The ELF symbols of one file, by address. */
#ifndef PYSHIM_SYMBOLS_SYMBOL_TABLE_H
#define PYSHIM_SYMBOLS_SYMBOL_TABLE_H

#include "symbols/binary.h"

struct symbol {
    const char *name; /* as in the file, or empty; lasts as long as the table */
    uint64_t start, end;
};

struct symbol_table;

/* `debug` is the separate debug file, or NULL. */
struct symbol_table *symbol_table_new(const struct binary *binary, const struct binary *debug);
void symbol_table_free(struct symbol_table *table);

/* Of aliases, the most public is chosen. Without any, unwind tables may still give the bounds of a
 * function that has no name. Returns false if they do not. */
bool symbol_table_find(const struct symbol_table *table, uint64_t address, struct symbol *symbol);

#endif
