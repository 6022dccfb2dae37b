/* The addresses that the loader has filled in, and how to change them afterwards. */
#ifndef PYSHIM_BINDINGS_H
#define PYSHIM_BINDINGS_H

#include <link.h>
#include <stdbool.h>

/* A word that holds a symbol's address, or will once it is bound lazily. */
struct binding {
    const struct link_map *object;
    const ElfW(Rela) * relocation;
    uintptr_t *word;
};

/* Gives each word of every loaded object the value that `choose` returns for it. Returns false,
 * with errno set, if the memory cannot be written. No other thread may be loading a library. */
bool bindings_change(uintptr_t (*choose)(struct binding binding, const void *argument),
                     const void *argument);

const char *bindings_name(struct binding binding);

/* Also where the loader has made the object read-only. */
bool bindings_write(const struct link_map *object, uintptr_t *word, uintptr_t value);

/* The segment of `type` that holds `address`, or NULL. */
const ElfW(Phdr) *
    bindings_segment(const struct link_map *object, unsigned type, uintptr_t address);

#endif
