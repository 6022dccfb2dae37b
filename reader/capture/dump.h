/* Answers `pyshim dump`: what each thread of a process is doing now. */
#ifndef PYSHIM_CAPTURE_DUMP_H
#define PYSHIM_CAPTURE_DUMP_H

#include "capture/image.h"

/* Sends the JSON that docs/threads.md describes, and closes `connection`. The process's rings must
 * have been read just before. */
void dump_answer(struct image *image, bool all_frames, int connection);

#endif
