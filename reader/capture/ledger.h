/* Divides one thread's life into states, from its running totals.
 *
 * Between two tallies, what the CPU clock did not advance by was spent off the processor. That is
 * owed first to the calls that the shim timed, and then to preemption or to waits that no hook saw.
 * Samples draw on what is owed, so that their sum cannot drift from the thread's life. */
#ifndef PYSHIM_CAPTURE_LEDGER_H
#define PYSHIM_CAPTURE_LEDGER_H

#include "pyshim/wire_wait.h"

/* After the wait_kinds. */
enum {
    LEDGER_READY = WAIT_KINDS,
    LEDGER_UNHOOKED,
    LEDGER_ACCOUNTS,
};

struct ledger {
    struct wire_tally last;
    int64_t owed_ns[LEDGER_ACCOUNTS];
    int64_t advanced_ns;  /* handed out before a tally has shown it */
    int64_t unsampled_ns; /* the CPU clock less the CPU samples: may be negative */
    int64_t withheld_ns;  /* from waits, because the CPU samples were ahead */
};

struct ledger ledger_open(uint64_t start_ns);

/* `is_seen_blocked` says that the thread was found in a wait that no hook saw since the last one.
 * Returns false, and changes nothing, if the tally makes no sense after the last. */
bool ledger_add(struct ledger *ledger, const struct wire_tally *tally, bool is_seen_blocked);

/* After a pause: drops all that is owed, but for the last `kept_ns` of a call. */
void ledger_skip(struct ledger *ledger, int64_t kept_ns);

/* Takes up to `limit_ns` from an account. */
int64_t ledger_draw(struct ledger *ledger, int account, int64_t limit_ns);

/* Notes time that is handed out for a wait still in progress. */
void ledger_advance(struct ledger *ledger, int account, int64_t value_ns);

/* The weight for a CPU sample of `value_ns`, nudged towards the precise clock. */
int64_t ledger_weigh_cpu(struct ledger *ledger, int64_t value_ns);

/* At the thread's end: the little by which its samples fall short of its life. */
int64_t ledger_rounding_ns(const struct ledger *ledger);

#endif
