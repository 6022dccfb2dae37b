/* Records a run: the process that session_start launches. */
#ifndef PYSHIM_CAPTURE_RECORDER_H
#define PYSHIM_CAPTURE_RECORDER_H

#include "base/error.h"

/* Returns once `root_pid` and its profiled descendants have ended and the capture is closed. */
bool recorder_run(int root_pid, struct error *error);

#endif
