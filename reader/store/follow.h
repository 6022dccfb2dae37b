/* Keeps the last seconds of a growing capture, or of a folder of windows, in bounded memory. */
#ifndef PYSHIM_STORE_FOLLOW_H
#define PYSHIM_STORE_FOLLOW_H

#include "base/error.h"
#include "profile/profile.h"

struct follow {
    /* An update may clear it and read it anew, so no id lasts beyond one. It has no event from
     * before the span, and so cannot tell what memory is held. */
    struct profile *profile;
    int64_t span_ns; /* may be changed between updates */
    int64_t end_ns;  /* of the span: now, or the last event once nothing is being recorded */
    bool is_live;    /* a recorder still writes */

    char *path;
    struct followed *files;
    size_t rebuild_size;
};

/* Reads nothing yet. */
struct follow follow_new(const char *path, int64_t span_ns);

/* Reads what has been written since the last call. Waits for nobody. */
bool follow_update(struct follow *follow, struct error *error);

void follow_free(struct follow *follow);

#endif
