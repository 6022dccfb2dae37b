/* Pauses, resumes and stops a run, by its schedule and on request. On the drain thread. */
#ifndef PYSHIM_CAPTURE_CONTROL_H
#define PYSHIM_CAPTURE_CONTROL_H

#include <limits.h>

#include "capture/request.h"
#include "capture/worker.h"

struct control {
    struct worker *worker;
    char capture[PATH_MAX];
    bool has_ordered; /* until then each process follows its own settings */
    bool is_paused, is_stopped;
    uint64_t duration_ns;
    uint64_t resume_ns, stop_ns; /* 0 for never */
};

void control_init(struct control *control, const struct settings *settings, int output_fd);

/* Brings a new process in line with the run. */
void control_admit(const struct control *control, struct peer *peer);

/* Does what is due, and returns when something next will be, or 0. `peers` is an stb_ds array. */
uint64_t control_advance(struct control *control, struct peer *const *peers, uint64_t now_ns);

/* Carries out the request, answers on `connection` and closes it. */
void control_serve(struct control *control, struct peer *const *peers,
                   const struct request *request, int connection);

/* Silences a process that runs on after the recording has ended. */
void control_dismiss(struct peer *peer);

#endif
