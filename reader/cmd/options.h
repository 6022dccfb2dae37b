/* Option values that several commands take. A bad one ends the program with the usage status. */
#ifndef PYSHIM_CMD_OPTIONS_H
#define PYSHIM_CMD_OPTIONS_H

#include <argp.h>

#include "output/sheet.h"

/* An argp child for --format text|json|csv, --json and --csv. Its input is an enum sheet_format. */
extern const struct argp options_sheet_argp;

/* False if `name` is not text, json or csv. */
bool options_sheet_format(const char *name, enum sheet_format *format);

/* Where `*format` is still text, lets an output called NAME.json or NAME.csv choose. */
void options_follow_output(const char *path, enum sheet_format *format);

/* A count of rows or levels, where 0 means no limit and gives SIZE_MAX. */
size_t options_limit(const char *text, struct argp_state *state);

/* "5" or "5%" gives 0.05. */
double options_percent(const char *text, struct argp_state *state);

/* Adds a line to a list in --help. It frees `help`, and returns the longer text. */
char *options_list_choice(char *help, const char *name, const char *summary);

#endif
