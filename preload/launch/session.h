/* A run: one reader, one capture, and the processes that report to it. */
#ifndef PYSHIM_LAUNCH_SESSION_H
#define PYSHIM_LAUNCH_SESSION_H

#include "launch/output.h"

#define SESSION_VARIABLE "PYSHIM_SESSION"

/* The descriptors that the reader starts with. */
enum {
    SESSION_LISTENER_FD = 3,
    SESSION_OUTPUT_FD = 4,
};

struct session {
    uint64_t name; /* of the reader's abstract socket; 0 if the run is not profiled */
    int root_pid;  /* the process that started it */
    unsigned owner;
};

/* Reads the session that an ancestor left in the environment. False if there is none, if it is
 * another machine's, or if PYSHIM_OUTPUT has changed since, which asks for a capture of its own. */
bool session_find(struct session *session);

#define SESSION_LABEL_PREFIX "pyshim-"
#define SESSION_LABEL_BYTES (sizeof SESSION_LABEL_PREFIX + 16)

/* Writes the name of the session's socket and shared memory, by which `pyshim ctl` finds it. */
void session_label(const struct session *session, char *label);

/* Leaves `session` in the environment. */
void session_publish(const struct session *session);

/* Creates the capture, starts `reader` on it and publishes the session. */
bool session_start(struct session *session, const struct settings *settings, const char *reader,
                   const char *program, struct output *output, struct launch_failure *failure);

/* A socket to the session's reader, or -1. Never waits, and is safe in a forked child. */
int session_connect(const struct session *session);

#endif
