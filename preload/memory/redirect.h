/* Puts hooks in place of library functions in a running process.
 *
 * The shim exports no allocator function, so without --memory no call passes through it. With it,
 * the addresses that the loader has bound are rewritten, and so is the symbol that it will bind
 * further ones to. Each hook stands before the function that the program would have called,
 * whichever library has it and wherever the shim is in LD_PRELOAD. */
#ifndef PYSHIM_MEMORY_REDIRECT_H
#define PYSHIM_MEMORY_REDIRECT_H

#include <link.h>
#include <stdbool.h>

struct redirect {
    const char *name; /* NULL ends a list */
    void *hook;
    void *real; /* where to store the function's address */
};

/* Redirects the functions of `list` that exist; with `only`, those for which that object is the
 * first to define them. Calls from `exempt` keep going to the functions themselves. Returns false,
 * with errno set, if the memory cannot be written. No other thread may be loading a library. */
bool redirect_functions(const struct redirect *list, const struct link_map *only,
                        const struct link_map *exempt);

#endif
