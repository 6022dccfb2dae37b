/* A subcommand: one file that ends with REGISTRY_ADD(command, ...). */
#ifndef PYSHIM_CMD_COMMAND_H
#define PYSHIM_CMD_COMMAND_H

#include "base/error.h"
#include "base/registry.h"

enum {
    STATUS_DONE,
    STATUS_FAILED,
    STATUS_USAGE,
};

struct command {
    const char *name;
    const char *summary; /* one line for `pyshim --help`; NULL hides the command */
    int rank;            /* its place in that list */
    /* argv[0] is "pyshim NAME". Options are parsed with argp, whose help ends in an example. */
    int (*run)(int argc, char **argv);
};

/* Prints one line on stderr. */
void command_warn(const char *message);

/* Prints the error and returns STATUS_FAILED. */
int command_fail(const struct error *error);

/* The process id that `text` is, or 0. */
int command_pid(const char *text);

/* Prints the short form of the report of the capture at `path` on stderr, as `record` does. */
bool command_print_summary(const char *path, struct error *error);

#endif
