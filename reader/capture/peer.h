/* A profiled process image, as the recorder is connected to it. */
#ifndef PYSHIM_CAPTURE_PEER_H
#define PYSHIM_CAPTURE_PEER_H

#include "base/error.h"
#include "pyshim/shared.h"
#include "pyshim/time.h"

/* Running totals since the image began. */
struct peer_totals {
    uint64_t cpu_ns, lost, lost_ns, skipped;
    uint64_t time_ns; /* when the pass that read them began */
};

struct peer_slot {
    uint64_t tail;
    uint32_t perf_serial; /* of the thread that an event was last tried for */
    int perf_fd;
};

struct peer {
    /* Fixed before the worker hears of the peer. */
    int pid; /* as we see it; hello.pid is the process's own view */
    unsigned uid;
    uint64_t cpu_base_ns; /* what earlier images of the process used */
    bool starts_paused;
    struct shared *shared;
    int memory_fd;             /* its /proc/PID/mem, or -1 */
    struct shared_hello hello; /* its text ends with two NULs or more */
    char text_end[4];

    /* The drain thread's. */
    int pidfd; /* -1 where the kernel has none, or none to spare */
    clockid_t cpu_clock;
    unsigned char *rings;
    size_t rings_mapped, slot_limit;
    struct peer_slot *slots; /* stb_ds array */
    struct peer_totals totals;
    uint64_t executing_since_ns;
    uint64_t cpu_clock_ns; /* the last reading */
    bool has_tried_perf;
    uint64_t alive_ns;
    bool is_exiting, is_dead, was_gone;

    /* The worker's. */
    struct image *image;
};

/* For a descriptor that a peer can do without: returns it, or closes it and returns -1. Half of the
 * limit is kept for greetings and files. */
int peer_afford(int fd);

/* Takes a greeting from the process `pid`, with the memfd that it carried. NULL
 * on failure. */
struct peer *peer_new(const struct shared_hello *hello, int memory, int pid, unsigned uid,
                      struct error *error);

/* The process's CPU clock: now, or when this image was last seen. */
uint64_t peer_cpu_ns(struct peer *peer);

/* Makes `slots` and `rings` cover the slots that the process has begun to use. */
void peer_grow(struct peer *peer);

/* Our number for one of the process's threads, or 0. */
int peer_outer_tid(const struct peer *peer, uint32_t tid);

/* Lets an exiting process go on, with `notice` for its stderr. */
void peer_release(const struct peer *peer, const char *notice);

/* Gives up the drain thread's part. */
void peer_disconnect(struct peer *peer);
void peer_free(struct peer *peer);

#endif
