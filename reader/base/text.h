/* Users' text made fit to show: names, paths and source lines may hold any bytes. */
#ifndef PYSHIM_BASE_TEXT_H
#define PYSHIM_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

/* Each function that returns `char *` returns a new string, to be freed. */

/* Valid UTF-8: a byte that is no part of a character becomes \xNN. For JSON and protobuf. */
char *text_utf8(const char *text);

/* The same, with control and direction characters escaped too. For a terminal or a line of text. */
char *text_printable(const char *text);

/* The terminal columns that printable text takes. */
size_t text_width(const char *printable);

enum text_cut {
    TEXT_CUT_END,
    TEXT_CUT_START, /* for paths */
};

/* Printable text cut to `width` columns, with an ellipsis for what went. */
char *text_fit(const char *printable, size_t width, enum text_cut cut);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

#endif
