#include "capture/ledger.h"

#include <sys/param.h>

#include "pyshim/time.h"

/* CPU samples make up an error over about this much CPU time. Much less would move time between
 * the user samples and the rarer kernel ones. */
#define CATCH_UP_NS (32 * (int64_t)TIME_MS)

/* An error in CPU time is made up from other states only within one part in this many. */
#define ROUNDING_PARTS 50

struct ledger ledger_open(uint64_t start_ns)
{
    return (struct ledger){.last = {.start_ns = start_ns, .time_ns = start_ns}};
}

static int64_t share_of(int64_t value_ns, double part, double whole)
{
    return (int64_t)((double)value_ns * (part / whole));
}

/* The kernel counts switches, not their lengths. */
static int64_t unhooked_part(const struct wire_tally *last, const struct wire_tally *tally,
                             int64_t rest_ns)
{
    uint32_t blocked = tally->blocked - last->blocked;
    uint32_t hooked = tally->slow_calls - last->slow_calls;
    /* A wait for a lock may block any number of times, and so may its waker. */
    if (blocked <= hooked || tally->called_ns[WAIT_GIL] > last->called_ns[WAIT_GIL] ||
        tally->called_ns[WAIT_LOCK] > last->called_ns[WAIT_LOCK])
        return 0;
    double unhooked = blocked - hooked;
    return share_of(rest_ns, unhooked, unhooked + (tally->preempted - last->preempted));
}

bool ledger_add(struct ledger *ledger, const struct wire_tally *tally, bool is_seen_blocked)
{
    struct wire_tally last = ledger->last;
    if (tally->time_ns < last.time_ns || tally->cpu_ns < last.cpu_ns ||
        tally->cpu_ns > tally->time_ns - last.start_ns + TIME_SECOND)
        return false;
    ledger->last = *tally;
    ledger->last.start_ns = last.start_ns;
    int64_t cpu_ns = (int64_t)(tally->cpu_ns - last.cpu_ns);
    int64_t off_ns = (int64_t)(tally->time_ns - last.time_ns) - cpu_ns - ledger->advanced_ns;
    ledger->unsampled_ns += cpu_ns;
    ledger->advanced_ns = MAX(-off_ns, 0);
    off_ns = MAX(off_ns, 0);

    /* I/O comes last, since most of the CPU time inside calls is there. */
    for (int kind = 0; kind < WAIT_KINDS; kind++) {
        ledger->last.called_ns[kind] = MAX(tally->called_ns[kind], last.called_ns[kind]);
        uint64_t called_ns = ledger->last.called_ns[kind] - last.called_ns[kind];
        int64_t waited_ns =
            tally->blocked == last.blocked ? 0 : (int64_t)MIN(called_ns, (uint64_t)off_ns);
        ledger->owed_ns[kind] += waited_ns;
        off_ns -= waited_ns;
    }
    int64_t unhooked_ns = is_seen_blocked ? off_ns : unhooked_part(&last, tally, off_ns);
    ledger->owed_ns[LEDGER_UNHOOKED] += unhooked_ns;
    ledger->owed_ns[LEDGER_READY] += off_ns - unhooked_ns;
    return true;
}

void ledger_skip(struct ledger *ledger, int64_t kept_ns)
{
    for (int account = 0; account < LEDGER_ACCOUNTS; account++)
        ledger->owed_ns[account] =
            account < WAIT_KINDS ? MIN(ledger->owed_ns[account], kept_ns) : 0;
    ledger->unsampled_ns = ledger->withheld_ns = 0;
}

static int64_t withhold(struct ledger *ledger, int64_t value_ns)
{
    int64_t ahead_ns = MAX(-ledger->unsampled_ns - ledger->withheld_ns, 0);
    int64_t withheld_ns = MIN(ahead_ns, value_ns / ROUNDING_PARTS);
    ledger->withheld_ns += withheld_ns;
    return value_ns - withheld_ns;
}

int64_t ledger_draw(struct ledger *ledger, int account, int64_t limit_ns)
{
    int64_t value_ns = MAX(MIN(ledger->owed_ns[account], limit_ns), 0);
    ledger->owed_ns[account] -= value_ns;
    return withhold(ledger, value_ns);
}

void ledger_advance(struct ledger *ledger, int account, int64_t value_ns)
{
    ledger->advanced_ns += value_ns;
    ledger->owed_ns[account] += value_ns;
    if (account < WAIT_KINDS)
        ledger->last.called_ns[account] += (uint64_t)value_ns;
}

int64_t ledger_weigh_cpu(struct ledger *ledger, int64_t value_ns)
{
    int64_t error_ns = ledger->unsampled_ns - value_ns;
    int64_t change_ns = share_of(error_ns, (double)MIN(value_ns, CATCH_UP_NS), CATCH_UP_NS);
    value_ns += MAX(MIN(change_ns, value_ns / 2), -value_ns / 2);
    ledger->unsampled_ns -= value_ns;
    return value_ns;
}

/* The CPU time of short threads is right only in sum, where some get a whole tick and most none. */
int64_t ledger_rounding_ns(const struct ledger *ledger)
{
    int64_t life_ns = (int64_t)(ledger->last.time_ns - ledger->last.start_ns);
    int64_t short_ns = ledger->unsampled_ns + ledger->withheld_ns;
    return short_ns > 0 && short_ns < life_ns / ROUNDING_PARTS ? short_ns : 0;
}
