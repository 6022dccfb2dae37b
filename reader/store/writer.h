/* Writes a capture file as a profile grows. */
#ifndef PYSHIM_STORE_WRITER_H
#define PYSHIM_STORE_WRITER_H

#include "base/error.h"
#include "profile/profile.h"

/* A recorder holds flock(LOCK_EX) on its capture from before the first byte until it is closed. */
struct store_writer;

/* Takes over `fd`, an empty file. Nothing is written before the first flush. */
struct store_writer *store_writer_new(int fd);

/* Writes all that the profile has gained or changed since the last flush, then empties its
 * `events` and `named`. A new epoch starts a segment that needs no earlier one. After a failure,
 * what was written before still opens, and a later flush may be tried. */
bool store_writer_flush(struct store_writer *writer, struct profile *profile, struct error *error);

/* Records whether profiled processes are still running. While none is, a command that opens the
 * capture waits for its lock; while one is, it reads what is there. */
bool store_writer_set_running(struct store_writer *writer, bool running, struct error *error);

/* Marks the capture as complete, if it is, closes it and frees the writer. */
bool store_writer_close(struct store_writer *writer, bool complete, struct error *error);

#endif
