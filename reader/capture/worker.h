/* The recorder's second thread: decodes, unwinds, interns and writes. */
#ifndef PYSHIM_CAPTURE_WORKER_H
#define PYSHIM_CAPTURE_WORKER_H

#include "capture/job.h"
#include "launch/settings.h"

struct worker;

/* Takes over `output_fd`. NULL if no thread can be started. */
struct worker *worker_start(const struct settings *settings, int output_fd, int root_pid);

/* Waits until the worker has done a JOB_FINISH, and frees it. */
void worker_join(struct worker *worker);

/* A job with room for `size` bytes, which worker_give takes over. */
struct job *worker_job(enum job_kind kind, struct peer *peer, size_t size);
void worker_give(struct worker *worker, struct job *job);
void worker_note(struct worker *worker, const char *text);

/* Tells the worker that no job follows for a while, if it has had any since the last time. */
void worker_end_pass(struct worker *worker);

/* Whether so much is queued that no more should be. */
bool worker_is_behind(const struct worker *worker);

#endif
