/* Turns the changes in what one process holds into few events: those of a short span are added up
 * for each holder, except that the span's highest point is always kept. */
#ifndef PYSHIM_CAPTURE_HOLDINGS_H
#define PYSHIM_CAPTURE_HOLDINGS_H

#include "base/index.h"
#include "capture/recording.h"
#include "profile/copy.h"

struct amounts {
    int64_t allocated, held, untouched;
};

struct holder {
    thread_id thread;
    stack_id stack;
    label_id labels;
    uint32_t blocks;
    struct amounts written, unwritten;
    bool is_listed;
};

struct change {
    uint64_t time_ns; /* CLOCK_MONOTONIC */
    uint32_t holder;
    uint32_t order; /* among those of one moment */
    struct amounts by;
};

struct holdings {
    struct recording *recording;
    uint64_t start_ns;
    struct holder *holders; /* stb_ds array; entry 0 is none */
    struct index index;
    uint32_t *listed;       /* stb_ds array: the holders that have unwritten amounts */
    struct change *changes; /* stb_ds array: not booked yet */
    int64_t held;
    uint64_t written_ns; /* the moment of the last events */
    uint64_t highest_ns; /* of the highest point that the last holdings_book met, or 0 */

    uint64_t outlived_teardown_ns; /* a teardown after which the process went on */
    int64_t teardown_low;
};

void holdings_init(struct holdings *holdings, struct recording *recording, uint64_t start_ns);
void holdings_clean_up(struct holdings *holdings);

/* The holder with the event's thread, stack and labels. */
uint32_t holdings_holder(struct holdings *holdings, const struct event *event);

void holdings_add(struct holdings *holdings, uint32_t holder, uint64_t time_ns, struct amounts by);

/* Corrects the untouched part of what has been written. */
void holdings_correct(struct holdings *holdings, uint32_t holder, int64_t untouched);

/* Writes the changes that were added. Frees from `teardown_ns` on, unless that is 0, are kept
 * back, so that the capture ends with what was held before them. */
void holdings_book(struct holdings *holdings, uint64_t teardown_ns);

/* Moves the holders that still matter to a new epoch. Returns their new indexes by their old
 * ones, to be freed. With `restates`, writes what each holds again, as EVENT_RESTATED. */
uint32_t *holdings_carry(struct holdings *holdings, struct copier *copier, process_id process,
                         bool restates);

#endif
