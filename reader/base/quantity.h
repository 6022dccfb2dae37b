/* Numbers as people read them. The result lives to the end of the full expression:
 * printf("%s", quantity_time(ns).text). */
#ifndef PYSHIM_BASE_QUANTITY_H
#define PYSHIM_BASE_QUANTITY_H

#include <stdint.h>

struct quantity {
    char text[32];
};

struct quantity quantity_time(int64_t ns);     /* "1.23 s" */
struct quantity quantity_bytes(int64_t bytes); /* "45.6 MiB" */
struct quantity quantity_count(int64_t count); /* "12,345" */

#endif
