/* A hash index over a table that is an array: it finds an entry's id from its key.
 * Unlike stb_ds's maps it keeps no copy of the keys, and any thread may make one. */
#ifndef PYSHIM_BASE_INDEX_H
#define PYSHIM_BASE_INDEX_H

#include <stddef.h>
#include <stdint.h>

#include "base/containers.h"

/* All zeros is an empty index. Id 0 is never in it. */
struct index {
    struct index_slot *slots;
    uint32_t mask, count;
};

/* The id of the entry of `table` whose first `key_size` bytes equal `key`. Without one it returns
 * `new_id` and files the key under it, unless that is 0; the caller then adds the entry. */
uint32_t index_find(struct index *index, const void *table, size_t entry_size, const void *key,
                    size_t key_size, uint32_t new_id);

/* The same for a table of strings. */
uint32_t index_find_string(struct index *index, char *const *table, const char *text,
                           uint32_t new_id);

void index_free(struct index *index);

/* The id of the entry like the variable `entry` in the stb_ds array `table`, which has an entry 0.
 * It is appended if there is none. The key must have no padding. */
#define INDEX_INTERN(index, table, entry, key_size)                                                \
    __extension__({                                                                                \
        uint32_t interned =                                                                        \
            index_find(index, table, sizeof(entry), &(entry), key_size, arrlenu(table));           \
        if (interned == arrlenu(table))                                                            \
            arrput(table, entry);                                                                  \
        interned;                                                                                  \
    })

#endif
