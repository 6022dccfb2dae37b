/* The name that a programmer knows a symbol by. */
#ifndef PYSHIM_SYMBOLS_DEMANGLE_H
#define PYSHIM_SYMBOLS_DEMANGLE_H

#include <stdbool.h>

bool demangle_is_mangled(const char *symbol);

/* Demangles C++ and Rust, and drops a symbol version and the suffixes that a compiler gives to
 * the pieces and copies of a function. The result is to be freed. */
char *demangle_symbol(const char *symbol);

#endif
