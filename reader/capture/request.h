/* What a command may ask of the recorder of a running program. */
#ifndef PYSHIM_CAPTURE_REQUEST_H
#define PYSHIM_CAPTURE_REQUEST_H

#include "base/error.h"
#include "pyshim/wire.h"

enum request_kind {
    REQUEST_STATUS,
    REQUEST_PAUSE,
    REQUEST_RESUME,
    REQUEST_STOP,
    REQUEST_MARK,
    REQUEST_DUMP, /* for these two, JSON follows the status, in parts */
    REQUEST_DUMP_ALL_FRAMES,
};

#define REQUEST_PART_BYTES 32768

/* Sent with no descriptor, which tells it from a greeting. */
struct request {
    uint64_t build;
    uint32_t kind; /* enum request_kind */
    int32_t pid;
    char text[WIRE_WORDS_MAX];
};

/* The answer to each kind: the state once it has been carried out. */
struct request_status {
    uint32_t is_known; /* whether the pid is one of the run's */
    uint32_t is_paused;
    uint32_t process_count;
    uint32_t thread_count;
    uint64_t period_ns;
    uint64_t cpu_ns; /* of the live processes, while they were not paused */
    uint64_t lost;
    char capture[4096]; /* the absolute path of the file or folder */
};

/* Sends the request and waits for the answer. */
bool request_ask(struct request *request, struct request_status *status, struct error *error);

/* The same for a request that is answered with JSON. NULL if it fails. */
struct json_t *request_fetch(struct request *request, struct error *error);

#endif
