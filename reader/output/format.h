/* An export format: one file that ends with REGISTRY_ADD(format, ...). */
#ifndef PYSHIM_OUTPUT_FORMAT_H
#define PYSHIM_OUTPUT_FORMAT_H

#include <stdio.h>

#include "analysis/analysis.h"
#include "analysis/diff.h"
#include "base/error.h"
#include "base/registry.h"

/* The caller opens and closes `out`, and checks it for write errors. */
struct format {
    const char *name;
    const char *summary;     /* for --help */
    const char *suffixes[4]; /* of output names that imply the format; NULL-ended */
    bool binary;             /* never written to a terminal */
    bool (*write)(const struct analysis *analysis, FILE *out, struct error *error);
    bool (*write_diff)(const struct diff *diff, FILE *out, struct error *error); /* or NULL */
};

/* NULL if there is none. */
const struct format *format_find(const char *name);
const struct format *format_for_path(const char *path);

#endif
