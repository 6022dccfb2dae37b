/* Describes the loaded ELF objects to the reader, without calling the loader. */
#ifndef PYSHIM_SIGNAL_MODULES_H
#define PYSHIM_SIGNAL_MODULES_H

#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>

struct thread;

struct modules_process {
    const struct r_debug *loader;
    const ElfW(Phdr) * program_headers;
    size_t program_header_count;
    _Atomic uint32_t generation; /* advanced whenever an object may have been unloaded */
};

/* How much of the loader's list this ring has carried. */
struct modules_thread {
    uint32_t generation;
    uint32_t count;
    uint64_t hash;
};

/* Writes a record for each object that is new to the ring. Returns their generation. */
uint32_t modules_describe(struct thread *thread);

#endif
