/* `pyshim record -o NAME.html`: the capture is NAME.pyshim, and the page is made from it. */
#ifndef PYSHIM_CMD_RECORD_PAGE_H
#define PYSHIM_CMD_RECORD_PAGE_H

#include "base/error.h"

/* If PYSHIM_OUTPUT names a page, points it at the capture beside it and returns true. */
bool record_page_prepare(void);

/* Writes the page beside `capture`, and names it on stderr unless `quiet`. */
bool record_page_write(const char *capture, bool quiet, struct error *error);

#endif
