/* With --wall: turns tallies and the samples that follow them into each thread's states. */
#ifndef PYSHIM_CAPTURE_WAITS_H
#define PYSHIM_CAPTURE_WAITS_H

#include "capture/blame.h"
#include "capture/ledger.h"

struct image;
struct lane;

/* Time that is known by its state alone. */
#define MARKER_SHORT_WAITS "[short waits]"
#define MARKER_NOT_SEEN "[not seen]"

/* A wait in progress, as the reader found it. */
struct sighting {
    stack_id stack; /* 0 if there is none */
    string_id task; /* as in struct look */
    uint32_t epoch;
    enum wait_kind kind;
    bool holds_gil;
    uint64_t since_ns; /* of the call, or 0 if no hook saw it */
    uint64_t seen_ns;  /* when it was last known to go on */
    uint64_t runs;     /* blocked_runs then */
};

/* A lane's part. */
struct waits_lane {
    struct wire_thread thread; /* its serial is 0 while the ledger is closed */
    struct ledger ledger;
    uint64_t paid_ns;    /* waits in progress have been recorded up to here */
    uint64_t resumed_ns; /* nothing before this is recorded any more */
    struct sighting sighting;
    uint64_t next_look_ns; /* 0 before the first */
};

/* An image's part. */
struct waits_image {
    struct blame blame;
    int64_t orphaned_ns[WAIT_KINDS]; /* short waits of brief threads that took no stack */
    struct wire_thread last_brief;
    uint64_t looks_paid_ns;
    bool is_paused, has_ended;
};

/* Opens the lane's ledger for `thread`, unless it is open. */
void waits_open(struct image *image, struct lane *lane, struct wire_thread thread,
                uint64_t start_ns);

/* Records what the lane's thread is still owed. */
void waits_close(struct image *image, struct lane *lane);

/* Once every ledger is closed: records the short waits that no thread's stack has taken. */
void waits_end(struct image *image, uint64_t now_ns);

/* Takes a tally whose time is sound. False if it is damaged otherwise. */
bool waits_add_tally(struct image *image, struct lane *lane, const struct wire_tally *tally);

/* Adjusts the weight of a CPU sample, and records the time off the processor before it. */
void waits_add_cpu(struct image *image, struct lane *lane, const struct wire_sample *sample,
                   struct event *event);

/* Decoders of WIRE_WAIT and WIRE_WAKE samples. */
bool waits_decode_wait(struct image *image, struct lane *lane, const struct wire_sample *sample,
                       struct event *event);
bool waits_decode_wake(struct image *image, struct lane *lane, const struct wire_sample *sample,
                       struct event *event);

/* Records the lane's sighting from `from_ns`, or from as far as it is recorded, to `until_ns`. */
void waits_pay_sighting(struct image *image, struct lane *lane, uint64_t from_ns,
                        uint64_t until_ns);

/* The state that a wait of this kind with this stack counts as. */
enum event_kind waits_state(const struct profile *profile, enum wait_kind kind, stack_id stack);

#endif
