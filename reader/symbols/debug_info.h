/* Source files, lines and inlined calls from one file's DWARF. */
#ifndef PYSHIM_SYMBOLS_DEBUG_INFO_H
#define PYSHIM_SYMBOLS_DEBUG_INFO_H

#include "symbols/native.h"

struct debug_info;

/* Whether the file holds DWARF itself. */
bool debug_info_is_in(const struct binary *binary);

/* NULL if it holds none. */
struct debug_info *debug_info_new(const struct binary *binary);
void debug_info_free(struct debug_info *info);

/* `*names` holds the function at `address`. Adds its place, and the calls inlined there. */
void debug_info_describe(struct debug_info *info, uint64_t address, struct native_name **names);

#endif
