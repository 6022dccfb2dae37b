/* What a capture holds, for `pyshim info`. */
#ifndef PYSHIM_OUTPUT_INFO_H
#define PYSHIM_OUTPUT_INFO_H

#include <stdio.h>

#include "profile/profile.h"

/* `files` is an stb_ds array of the captures that `profile` was loaded from. */
void info_write_text(const struct profile *profile, char **files, FILE *out);
void info_write_json(const struct profile *profile, char **files, FILE *out);

#endif
