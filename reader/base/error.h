/* Reader code returns its failure with the cause; only cmd/ prints it. */
#ifndef PYSHIM_BASE_ERROR_H
#define PYSHIM_BASE_ERROR_H

#include <stdbool.h>

struct error {
    char text[1024]; /* what failed, why, and what to do next */
};

/* Always returns false, so that a failing function can `return error_set(...)`. %m works. */
__attribute__((format(printf, 2, 3))) bool error_set(struct error *error, const char *format, ...);

#endif
