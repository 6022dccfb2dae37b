/* Python source files, read while the program runs and shared by all of its processes. */
#ifndef PYSHIM_SYMBOLS_PYTHON_SOURCE_H
#define PYSHIM_SYMBOLS_PYTHON_SOURCE_H

#include "profile/profile.h"

/* A file as it is now, in UTF-8 with LF line ends, to be freed. NULL if it cannot be read as text.
 * `*hash` is as in struct source. */
char *python_source_read(const char *path, uint64_t *hash);

/* Keeps the files last used. Only for the thread that may use stb_ds's maps. */
struct python_sources;
struct python_sources *python_sources_new(bool keep_text);
void python_sources_free(struct python_sources *sources);

/* How a process sees the file system. */
struct python_viewpoint {
    const char *root;   /* put before every path */
    const char *folder; /* that relative names start from */
    int64_t start_ns;   /* since the Unix epoch: what changed later may not be what it loaded */
};

/* The source of the code whose co_filename is `name`. Never NULL: one that is missing, or has
 * changed since the process started, has just a path. */
struct python_source *python_source_open(struct python_sources *sources,
                                         const struct python_viewpoint *viewpoint,
                                         const char *name);
void python_source_close(struct python_source *source);

/* Only the user's own files are kept whole. */
source_id python_source_intern(struct python_source *source, bool is_users,
                               struct profile *profile);

/* The text of a line; 0 if there is none or it is not to be kept. */
string_id python_source_line(struct python_source *source, uint32_t line, struct profile *profile);

/* As python_scopes_qualify. */
char *python_source_qualify(struct python_source *source, const char *name, uint32_t first_line);

#endif
