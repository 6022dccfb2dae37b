/* What the stream that text goes to can show. */
#ifndef PYSHIM_BASE_TERMINAL_H
#define PYSHIM_BASE_TERMINAL_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define STYLE_BOLD "\033[1m"
#define STYLE_DIM "\033[2m"
#define STYLE_HOT "\033[1;31m"
#define STYLE_WARM "\033[33m"
#define STYLE_END "\033[0m"

struct terminal {
    FILE *out;
    size_t width; /* the terminal's, else $COLUMNS, else SIZE_MAX */
    bool colour;
};

struct terminal terminal_of(FILE *out);

/* Writes printable text, in a STYLE_ if there is colour and `style` is not NULL. */
void terminal_put(const struct terminal *terminal, const char *style, const char *printable);

#endif
