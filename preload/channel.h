/* This process's shared memory, and its greeting to the reader. */
#ifndef PYSHIM_CHANNEL_H
#define PYSHIM_CHANNEL_H

#include "launch/session.h"
#include "pyshim/shared.h"

/* Keeps what the greeting says of the program, for this process and its forks. */
void channel_describe(char *const *arguments);

/* Maps new shared memory and hands it to the reader, without waiting for an answer or keeping a
 * descriptor. NULL with errno set on failure. Safe in a forked child. */
struct shared *channel_open(const struct session *session, bool is_paused, size_t *slot_limit);

void channel_close(struct shared *shared);

#endif
