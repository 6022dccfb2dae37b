#include "capture/request.h"

#include <errno.h>
#include <jansson.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers.h"
#include "capture/procfs.h"
#include "launch/session.h"
#include "wire_build.h"

#define ANSWER_WAIT_MS 10000
#define FETCH_WAIT_MS 120000 /* a large program's DWARF may have to be read first */

/* A profiled process's shared memory bears its session's name. */
static bool find_session(int pid, struct session *session, struct error *error)
{
    struct procfs_mapping mapping;
    if (!procfs_mapping(pid, 0, "/memfd:" SESSION_LABEL_PREFIX, &mapping)) {
        if (errno == ENOENT)
            return error_set(error, "there is no process %d", pid);
        if (errno)
            return error_set(error, "cannot look at process %d: %m; only its owner may", pid);
        return error_set(error,
                         "process %d is not profiled: start it with LD_PRELOAD=libpyshim.so or "
                         "`pyshim record`, and PYSHIM_PAUSED=1 to sample only on demand",
                         pid);
    }
    /* The folder keeps its owner, unlike its files, when a process makes itself undumpable. */
    char folder[32];
    snprintf(folder, sizeof folder, "/proc/%d", pid);
    struct stat status;
    *session = (struct session){.name = strtoull(strchr(mapping.path, '-') + 1, NULL, 16),
                                .owner = stat(folder, &status) == 0 ? status.st_uid : 0};
    free(mapping.path);
    return true;
}

/* Returns the connection, on which the answer will come, or -1. */
static int request_send(struct request *request, struct error *error)
{
    struct session session;
    if (!find_session(request->pid, &session, error))
        return -1;
    int recorder = session_connect(&session);
    request->build = WIRE_BUILD;
    if (recorder >= 0 && send(recorder, request, sizeof *request, MSG_NOSIGNAL) > 0)
        return recorder;
    if (errno == ECONNREFUSED)
        error_set(error, "process %d is no longer recorded, or is in another network namespace",
                  request->pid);
    else
        error_set(error, "cannot reach the reader of process %d: %m", request->pid);
    if (recorder >= 0)
        close(recorder);
    return -1;
}

static bool receive_status(int recorder, const struct request *request,
                           struct request_status *status, struct error *error)
{
    bool is_awake = poll(&(struct pollfd){recorder, POLLIN, 0}, 1, ANSWER_WAIT_MS) > 0;
    bool is_answered = is_awake && recv(recorder, status, sizeof *status, 0) == sizeof *status;
    if (!is_answered)
        return error_set(error, "the reader of process %d %s", request->pid,
                         is_awake ? "refused: it is another user's, or of another build"
                                  : "does not answer: is it stopped?");
    status->capture[sizeof status->capture - 1] = '\0';
    return status->is_known ||
           error_set(error, "%d is a thread or an unprofiled child: give the id of the process",
                     request->pid);
}

bool request_ask(struct request *request, struct request_status *status, struct error *error)
{
    int recorder = request_send(request, error);
    bool is_answered = recorder >= 0 && receive_status(recorder, request, status, error);
    if (recorder >= 0)
        close(recorder);
    return is_answered;
}

static json_t *receive_json(int recorder)
{
    char *text = NULL;
    size_t size = 0;
    for (ssize_t part = 1; part > 0; size += part > 0 ? (size_t)part : 0) {
        arrsetlen(text, size + REQUEST_PART_BYTES);
        part = poll(&(struct pollfd){recorder, POLLIN, 0}, 1, FETCH_WAIT_MS) > 0
                   ? recv(recorder, text + size, REQUEST_PART_BYTES, 0)
                   : 0;
    }
    json_t *json = json_loadb(text, size, 0, NULL);
    arrfree(text);
    return json;
}

json_t *request_fetch(struct request *request, struct error *error)
{
    struct request_status status;
    json_t *json = NULL;
    int recorder = request_send(request, error);
    if (recorder < 0)
        return NULL;
    if (receive_status(recorder, request, &status, error) && !(json = receive_json(recorder)))
        error_set(error, "the reader of process %d broke off its answer: try again", request->pid);
    close(recorder);
    return json;
}
