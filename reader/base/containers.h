/* stb_ds's arrays and hash maps, and libiberty's allocators, which exit when memory runs out. */
#ifndef PYSHIM_BASE_CONTAINERS_H
#define PYSHIM_BASE_CONTAINERS_H

#include <stdlib.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/libiberty.h>

#define STBDS_REALLOC(context, pointer, size) xrealloc(pointer, size)
#define STBDS_FREE(context, pointer) free(pointer)
#include <stb/stb_ds.h>

#endif
