/* Finds the DWARF entries of the function and the inlined calls at an address.
 *
 * dwarf_getscopes reads a whole unit for each address. Here each scope lists its children once,
 * when it is first entered. */
#ifndef PYSHIM_SYMBOLS_SCOPES_H
#define PYSHIM_SYMBOLS_SCOPES_H

#include <elfutils/libdw.h>

/* Of nested entries, in any walk. */
#define SCOPES_DEPTH_MAX 256

struct scopes;

struct scopes *scopes_new(Dwarf *dwarf);
void scopes_free(struct scopes *scopes);

/* Stores the unit, then the function, then each inlined call, and returns how many it found. */
size_t scopes_find(struct scopes *scopes, uint64_t address, Dwarf_Die found[SCOPES_DEPTH_MAX]);

/* The name of `die` after those of the namespaces and classes around it. To be freed. */
char *scopes_qualified_name(Dwarf_Die *die);

#endif
