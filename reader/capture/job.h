/* What the drain thread hands to the worker. A peer's jobs run in order. */
#ifndef PYSHIM_CAPTURE_JOB_H
#define PYSHIM_CAPTURE_JOB_H

#include "capture/peer.h"
#include "capture/queue.h"

enum job_kind {
    JOB_START,
    /* `bytes` of ring `slot`. None means that some were lost to damage. */
    JOB_RECORDS,
    /* Ends a pass over the peer's rings. With `is_last`, new unwind rules would come too late. */
    JOB_TOTALS,
    /* Ends a pass over all peers. */
    JOB_PASS,
    /* The process waits until its samples are on disk. With `is_last`, no other one runs on. */
    JOB_EXITING,
    /* The worker frees the peer, or with `is_last` keeps it for JOB_FINISH. */
    JOB_END,
    /* `bytes` is the text of a mark. */
    JOB_MARK,
    /* The worker answers on `connection`. */
    JOB_DUMP,
    /* `bytes` is a sentence for the user. */
    JOB_NOTE,
    /* `peer`, if there is one, waits until the capture is closed. `is_last` if the run is over. */
    JOB_FINISH,
};

struct job {
    struct queue_item item;
    enum job_kind kind;
    struct peer *peer;
    uint32_t slot;
    int connection;
    bool is_last, all_frames;
    struct peer_totals totals;
    uint64_t pass_ns; /* when the pass began */
    size_t size;
    _Alignas(8) unsigned char bytes[];
};

#endif
