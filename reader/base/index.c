#include "base/index.h"

#include <sys/auxv.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    FIRST_SLOTS = 64
};

struct index_slot {
    uint32_t hash, id;
};

/* Random, so that no file can be made whose keys all collide. */
static uint64_t seed;

__attribute__((constructor)) static void choose_seed(void)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes the address as a number
    memcpy(&seed, (const void *)getauxval(AT_RANDOM), sizeof seed);
}

static void grow(struct index *index)
{
    size_t old_size = index->slots ? (size_t)index->mask + 1 : 0;
    size_t size = old_size ? old_size * 2 : FIRST_SLOTS;
    struct index_slot *slots = xcalloc(size, sizeof *slots);
    index->mask = size - 1;
    for (size_t old = 0; old < old_size; old++) {
        if (!index->slots[old].id)
            continue;
        uint32_t at = index->slots[old].hash & index->mask;
        while (slots[at].id)
            at = (at + 1) & index->mask;
        slots[at] = index->slots[old];
    }
    free(index->slots);
    index->slots = slots;
}

/* An `entry_size` of 0 stands for a table of strings. */
static inline uint32_t find(struct index *index, const void *table, size_t entry_size,
                            const void *key, size_t key_size, uint32_t new_id)
{
    if (index->count >= index->mask - index->mask / 4)
        grow(index);
    uint32_t hash = XXH3_64bits_withSeed(key, key_size, seed);
    uint32_t at = hash & index->mask;
    for (; index->slots[at].id; at = (at + 1) & index->mask) {
        uint32_t id = index->slots[at].id;
        if (index->slots[at].hash != hash)
            continue;
        if (entry_size ? memcmp((const char *)table + id * entry_size, key, key_size) == 0
                       : strcmp(((char *const *)table)[id], key) == 0)
            return id;
    }
    if (new_id) {
        index->slots[at] = (struct index_slot){hash, new_id};
        index->count++;
    }
    return new_id;
}

uint32_t index_find(struct index *index, const void *table, size_t entry_size, const void *key,
                    size_t key_size, uint32_t new_id)
{
    return find(index, table, entry_size, key, key_size, new_id);
}

uint32_t index_find_string(struct index *index, char *const *table, const char *text,
                           uint32_t new_id)
{
    return find(index, table, 0, text, strlen(text), new_id);
}

void index_free(struct index *index)
{
    free(index->slots);
    *index = (struct index){0};
}
