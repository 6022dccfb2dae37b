/* Where in the user's code a stack is: a Python line, and a native one beneath it. */
#ifndef PYSHIM_ANALYSIS_SITES_H
#define PYSHIM_ANALYSIS_SITES_H

#include "analysis/display.h"

/* Display lines. */
struct site {
    uint32_t line;   /* as by CHARGE_OWN; without Python, the native one, or else the leaf's */
    uint32_t native; /* the innermost of an extension or a host below `line`, or 0 */
};

/* By node. To be freed. */
struct site *sites_new(const struct display *display);

#endif
