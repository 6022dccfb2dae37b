/* Jansson, and users' text in it. */
#ifndef PYSHIM_BASE_JSON_H
#define PYSHIM_BASE_JSON_H

#include <jansson.h>
#include <stdlib.h>

#include "base/text.h"

/* A JSON string for text that may hold any bytes. */
static inline json_t *json_of_text(const char *text)
{
    char *valid = text_utf8(text);
    json_t *string = json_string_nocheck(valid);
    free(valid);
    return string;
}

#endif
