/* The whole terminal, through ncursesw, which is loaded only when it is needed. */
#ifndef PYSHIM_OUTPUT_SCREEN_H
#define PYSHIM_OUTPUT_SCREEN_H

#include "base/error.h"

/* Any other key is its byte. */
enum screen_key {
    SCREEN_ENTER = '\n',
    SCREEN_ESCAPE = '\033',
    SCREEN_NO_KEY = 0x100, /* the wait ended, or the size changed */
    SCREEN_GONE,
    SCREEN_BACKSPACE,
    SCREEN_UP,
    SCREEN_DOWN,
    SCREEN_PAGE_UP,
    SCREEN_PAGE_DOWN,
};

struct screen_size {
    int rows, columns;
};

bool screen_open(struct error *error);
void screen_close(void);

struct screen_size screen_size(void);

/* Replaces a row with printable text, which may have the STYLE_s of base/terminal.h in it. */
void screen_put(int row, const char *text, bool highlighted);

/* Shows what has been put, and waits for a key. */
int screen_wait(int timeout_ms);

#endif
