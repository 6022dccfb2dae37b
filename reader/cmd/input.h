/* The options that open and filter captures, shared by every command that reads them. */
#ifndef PYSHIM_CMD_INPUT_H
#define PYSHIM_CMD_INPUT_H

#include <argp.h>

#include "analysis/analysis.h"
#include "base/output_file.h"
#include "output/format.h"

/* Start from {0}. */
struct input {
    const char **paths; /* stb_ds array of files and folders; empty for the newest here */
    const char **source_dirs, **debug_dirs; /* stb_ds arrays; input_load ends each with NULL */
    const char *since, *until;
    struct query query; /* `metric` is NULL until chosen; input_load then makes it `cpu` */
    char **files;       /* stb_ds array: the captures that input_load found */
    struct profile *profile;
    struct event *first_events; /* by thread, to know a repeated capture by */
};

/* argp children whose input is a `struct input`. They take the arguments that their parent leaves
 * as captures. The first has every option; the second has no metric, filter or display option. */
extern const struct argp input_argp, input_captures_argp;

/* Sets `files` alone. */
bool input_find(struct input *input, struct error *error);

/* Adds one of `files` to `profile`. */
bool input_add_file(struct input *input, const char *path, struct error *error);

/* Gives `query` the folders to search. input_load does this itself. */
void input_end_lists(struct input *input);

/* After the last file: names the frames that a recorder left unnamed, if there is cause to. */
void input_name_missing(struct input *input);

/* Sets `files` and `profile`, and completes `query`. Fails if the metric was not recorded. */
bool input_load(struct input *input, struct error *error);

/* As output_file_open, but fails if `path` is a capture: an export must never replace one. */
bool input_open_output(struct output_file *file, const char *path, struct error *error);

/* Writes what has been loaded to `path`, or to stdout for "-". */
bool input_export(const struct input *input, const struct format *format, const char *path,
                  struct error *error);

/* Says on stderr why the profile is incomplete, if it is. */
void input_print_notes(const struct input *input);

void input_free(struct input *input);

#endif
