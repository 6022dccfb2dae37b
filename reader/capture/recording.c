#include "capture/recording.h"

#include <unistd.h>

#include "base/containers.h"
#include "launch/clocks.h"
#include "pyshim/time.h"

/* A smaller difference is the time between the two readings. */
#define CLOCK_STEP_NS (500 * TIME_MS)

void recording_set_clock(struct recording *recording)
{
    int64_t offset_ns = (int64_t)(time_now_ns(CLOCK_REALTIME) - time_now_ns(CLOCK_MONOTONIC));
    if ((uint64_t)llabs(offset_ns - recording->unix_offset_ns) > CLOCK_STEP_NS)
        recording->unix_offset_ns = offset_ns;
}

void recording_init(struct recording *recording, bool keeps_source)
{
    *recording = (struct recording){
        .profile = profile_new(),
        .namer = namer_new(),
        .sources = python_sources_new(keeps_source),
    };
    gethostname(recording->host, sizeof recording->host - 1);
    recording->times_kernel = clocks_may_time_kernel();
    recording_set_clock(recording);
}

void recording_clean_up(struct recording *recording)
{
    namer_free(recording->namer);
    files_sweep(&recording->files);
    python_sources_free(recording->sources);
    profile_free(recording->profile);
    arrfree(recording->heaps);
    arrfree(recording->native);
    arrfree(recording->watched);
    arrfree(recording->native_ids);
    arrfree(recording->merged);
}
