/* The text of a source file as it was during the run, or the reason why it cannot be had. */
#ifndef PYSHIM_SYMBOLS_SOURCE_TEXT_H
#define PYSHIM_SYMBOLS_SOURCE_TEXT_H

#include "base/error.h"
#include "profile/profile.h"

/* The text of `file`, which holds lines of `function`, with LF line ends and no byte order mark.
 * It is to be freed, and need not be valid UTF-8. `dirs` is a NULL-ended list of folders that the
 * file's tree may have moved to, or NULL.
 *
 * Python comes from the capture if it is there. A file on disk must have the checksum that was
 * recorded or, for native code without one, be no newer than the binary. Otherwise the result is
 * NULL, and `error` has one sentence that says what to do. */
char *source_text_find(const struct profile *profile, function_id function, const char *file,
                       const char *const *dirs, struct error *error);

/* The checksum of a native source file, or 0 if it is unreadable or newer than `built_ns`. */
uint64_t source_text_hash(const char *path, int64_t built_ns);

#endif
