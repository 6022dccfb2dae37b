/* Says how far a profile can be trusted. */
#ifndef PYSHIM_OUTPUT_QUALITY_TEXT_H
#define PYSHIM_OUTPUT_QUALITY_TEXT_H

#include "analysis/quality.h"
#include "output/sheet.h"

/* CPU seen against CPU used, samples lost or cut, and the run's notes. */
void quality_say(const struct profile *profile, const struct quality *quality, struct sheet *sheet);

#endif
