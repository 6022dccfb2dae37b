/* A file that appears whole or not at all, and that only its owner can read. */
#ifndef PYSHIM_BASE_OUTPUT_FILE_H
#define PYSHIM_BASE_OUTPUT_FILE_H

#include <stdio.h>

#include "base/error.h"

struct output_file {
    FILE *stream;
    char *path;
    char *temporary; /* NULL for stdout, a pipe or a device, which are written in place */
};

/* "-" is stdout. One may be open at a time: a fatal signal removes what it has written. */
bool output_file_open(struct output_file *file, const char *path, struct error *error);

/* Puts the file in place if `keep` is set and every write succeeded, and says whether it did.
 * Without `keep` it leaves `error` alone. */
bool output_file_close(struct output_file *file, bool keep, struct error *error);

#endif
