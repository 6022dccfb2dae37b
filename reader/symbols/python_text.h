/* Turns Python's strings and source files into UTF-8. Each result is to be freed. */
#ifndef PYSHIM_SYMBOLS_PYTHON_TEXT_H
#define PYSHIM_SYMBOLS_PYTHON_TEXT_H

#include "pyshim/wire_python.h"

/* A str's characters. A surrogate escape becomes the byte that it stands for, as in a path. */
char *python_text_from_str(const unsigned char *characters, struct wire_text shape);

/* A source file as Python reads it, with LF line ends. `bytes` is followed by a NUL. Returns NULL
 * if it is not text in an encoding known here. */
char *python_text_from_source(const char *bytes, size_t size);

#endif
