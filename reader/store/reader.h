/* Adds capture files to a profile. Whatever is added to one profile adds up: equal entries are
 * shared, processes are matched by key and threads by serial, and counters are summed. */
#ifndef PYSHIM_STORE_READER_H
#define PYSHIM_STORE_READER_H

#include "base/error.h"
#include "profile/profile.h"

/* Adds the capture at `path`, after waiting for a recorder that is starting or just finishing it.
 * Fails only if the file cannot be read or is no capture that this version can open. One that is
 * cut, damaged or still being written gives its whole chunks, clears `profile->complete` and adds
 * a note that says why. Nothing here ever sets `complete`: a new profile starts with it set. */
bool store_load(struct profile *profile, const char *path, struct error *error);

/* Whether `path` is a regular file that starts as a capture does. */
bool store_is_capture(const char *path);

/* From the first to the last event. Both are 0 if there is none. */
struct store_span {
    int64_t start_ns, end_ns;
};

/* Reads only the chunks' headers, and waits for nobody. */
bool store_read_span(const char *path, struct store_span *span, struct error *error);

/* Follows a capture as it grows. */
struct store_reader;

/* Waits for nobody. NULL on failure. */
struct store_reader *store_reader_open(const char *path, struct error *error);

/* Whenever reading starts, it will pass over the segments and the chunks of events that end more
 * than `span_ns` before the file's last event. */
void store_reader_keep_last(struct store_reader *reader, int64_t span_ns);

/* Adds the chunks written since the last call. Every call takes the same profile, whose `events`
 * the caller may thin out in between; after profile_clear, the file is read from its start. */
bool store_reader_update(struct store_reader *reader, struct profile *profile, struct error *error);

/* Whether the last update read all that the file will ever hold. Only then has it cleared
 * `complete` and added a note, if it had cause to. */
bool store_reader_finished(const struct store_reader *reader);

void store_reader_close(struct store_reader *reader);

#endif
