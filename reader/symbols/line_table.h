/* The line of an address, from one unit's program in .debug_line.
 *
 * libdw stores and sorts every row of a unit before it answers: 150 ms and 50 MB for an
 * interpreter built with LTO. This runs the program once, notes its state now and then, and
 * resumes from there for each address. */
#ifndef PYSHIM_SYMBOLS_LINE_TABLE_H
#define PYSHIM_SYMBOLS_LINE_TABLE_H

#include <elfutils/libdw.h>
#include <stdbool.h>

struct line_table;

/* `section` must outlive it. A damaged program gives a table without rows. */
struct line_table *line_table_new(const Elf_Data *section, uint64_t offset);
void line_table_free(struct line_table *table);

/* `*file` is an index into the unit's files. */
bool line_table_find(const struct line_table *table, uint64_t address, uint32_t *file,
                     uint32_t *line);

/* dwarf_getsrcfiles, without the rows. `section` must be writable. NULL on failure. */
Dwarf_Files *line_table_files(Elf_Data *section, Dwarf_Die *unit);

#endif
