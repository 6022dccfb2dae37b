/* Labels and marks, as a program or `pyshim ctl` sets them. */
#ifndef PYSHIM_CAPTURE_LABELS_H
#define PYSHIM_CAPTURE_LABELS_H

#include "capture/image.h"

/* Takes a WIRE_LABELS or WIRE_MARK record, of which only `size` is known to be sound. */
bool labels_decode(struct image *image, struct lane *lane, const struct ring_record *record);

/* What the lane's thread is labelled with. */
label_id labels_of(struct image *image, struct lane *lane);

/* Adds the name of an asyncio task, unless that is NULL or the program has used the key itself. */
label_id labels_with_task(struct profile *profile, label_id labels, const char *task);

/* Adds a mark to the process's first thread, now. */
void labels_mark(struct image *image, const char *text);

#endif
