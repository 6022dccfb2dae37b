/* Derives qualified names from source text, for code objects before 3.11, which have none. */
#ifndef PYSHIM_SYMBOLS_PYTHON_SCOPES_H
#define PYSHIM_SYMBOLS_PYTHON_SCOPES_H

#include <stdint.h>

struct python_scope;

/* The functions and classes of `text`, which must outlive them, as an stb_ds array. */
struct python_scope *python_scopes_scan(const char *text);

/* Such as "Class.method" or "f.<locals>.<lambda>", to be freed. A name that the text does not
 * define at that line stays as it is. */
char *python_scopes_qualify(const struct python_scope *scopes, const char *name,
                            uint32_t first_line);

#endif
