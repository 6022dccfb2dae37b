/* Describes the loaded ELF objects to the reader, without calling the loader. */
#ifndef PYSHIM_SIGNAL_MODULES_H
#define PYSHIM_SIGNAL_MODULES_H

#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>

struct thread;

/* Three private fields that follow one another in glibc's link_map. */
struct modules_headers {
    const ElfW(Phdr) * first;
    ElfW(Addr) entry;
    ElfW(Half) count;
};

struct modules_process {
    const struct r_debug *loader;
    size_t headers_offset;       /* of struct modules_headers in a link_map */
    _Atomic uint32_t generation; /* advanced whenever an object may have been unloaded */
};

/* How much of the loader's list this ring has carried. */
struct modules_thread {
    uint32_t generation;
    uint32_t count;
    uint64_t hash;
};

/* Writes a record for each object that is new to the ring. Afterwards thread->modules has
 * their generation. Returns false if one found no room. */
bool modules_describe(struct thread *thread);

#endif
