/* Finds the very file that a process had mapped, and keeps it open for all that map it. */
#ifndef PYSHIM_CAPTURE_FILES_H
#define PYSHIM_CAPTURE_FILES_H

#include "capture/peer.h"
#include "symbols/native.h"
#include "unwind/unwind.h"

struct file {
    char *loaded_as; /* the loader's name for it, made absolute */
    char *build_id;
    uint64_t headers_hash;
    size_t users;
    /* All NULL if the file could not be found. */
    struct binary *binary;
    struct unwind_tables *tables;
    struct native_symbols *symbols; /* used by the namer's thread alone */
};

struct files {
    struct file **all; /* stb_ds array */
};

/* Never NULL. The caller counts as one more user, until it takes 1 off `users`. */
struct file *files_find(struct files *files, const struct peer *peer,
                        const struct wire_module *module);

size_t files_unused(const struct files *files);

/* Closes the files that have no user. The namer must be idle. */
void files_sweep(struct files *files);

#endif
