/* A program that links libpython.a need not export it, but its file may still have the symbols. */
#ifndef PYSHIM_PYTHON_UNEXPORTED_H
#define PYSHIM_PYTHON_UNEXPORTED_H

/* Fills python_unexported if this is such a program. Before any sample. */
void unexported_find(void);

#endif
