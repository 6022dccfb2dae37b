/* One line on stderr for long work. It shows only on a terminal, and only after half a second. */
#ifndef PYSHIM_BASE_PROGRESS_H
#define PYSHIM_BASE_PROGRESS_H

#include <stddef.h>

/* Until this is called, the other calls do nothing. */
void progress_enable(void);

/* Cheap enough for a loop of thousands, not of millions. `whole` is 0 if it is unknown. */
void progress_show(const char *work, size_t done, size_t whole);

/* Erases the line. Call it before writing to the terminal. */
void progress_clear(void);

#endif
