/* Numbers the distinct strings of an export. */
#ifndef PYSHIM_BASE_STRING_TABLE_H
#define PYSHIM_BASE_STRING_TABLE_H

#include "base/index.h"

/* The strings are valid UTF-8, and the first is "". Start from {0}. */
struct string_table {
    char **texts; /* stb_ds array */
    struct index index;
};

uint32_t string_table_add(struct string_table *table, const char *text);
void string_table_free(struct string_table *table);

#endif
