/* What the shim asks of the dynamic loader at start, so that the handler never has to. */
#ifndef PYSHIM_LOADER_H
#define PYSHIM_LOADER_H

#include "launch/settings.h"

/* Fills in shim.modules. False if the loader is not laid out as glibc's is. */
bool loader_inspect(void);

/* Finds the reader beside the shim, in ../bin or on PATH. `reader` has room for PATH_MAX bytes. */
bool loader_find_reader(char *reader, struct launch_failure *failure);

/* Makes a relative LD_PRELOAD absolute, so that children find the shim after a chdir. */
void loader_anchor_preload(void);

#endif
