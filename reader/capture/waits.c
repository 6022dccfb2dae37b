#include "capture/waits.h"

#include <sys/param.h>

#include "analysis/idle.h"
#include "base/containers.h"
#include "capture/labels.h"

/* Less than this is left for a later sample, since every clock reading leaves some. */
#define GAP_MIN_NS 250000

/* In a server with a thread for each request, most end before their short waits are due for a
 * stack. Like their CPU time, those are right only in sum: the next such thread's stack takes them.
 */
#define BRIEF_NS (100 * TIME_MS)

static bool is_brief(const struct ledger *ledger)
{
    return ledger->last.time_ns - ledger->last.start_ns < BRIEF_NS;
}

enum event_kind waits_state(const struct profile *profile, enum wait_kind kind, stack_id stack)
{
    static const enum event_kind states[WAIT_KINDS] = {
        [WAIT_GIL] = EVENT_GIL_WAIT, [WAIT_LOCK] = EVENT_LOCK_WAIT, [WAIT_SLEEP] = EVENT_SLEEP,
        [WAIT_JOIN] = EVENT_IDLE,    [WAIT_IO] = EVENT_IO,
    };
    return idle_is(profile, states[kind], stack) ? EVENT_IDLE : states[kind];
}

/* An event of the lane's thread that ends at `end_ns`. Its value is 0 if it is to be dropped. */
static struct event event_of(struct image *image, struct lane *lane, enum event_kind kind,
                             stack_id stack, int64_t value_ns, uint64_t end_ns)
{
    const struct waits_lane *waits = &lane->waits;
    struct thread *thread = image_thread(image, lane, waits->thread);
    if (!thread->start_ns) {
        thread->start_ns = recording_time_ns(image->recording, waits->ledger.last.start_ns);
        thread->changed = true;
    }
    int64_t unpaused_ns = (int64_t)(end_ns - MIN(waits->resumed_ns, end_ns));
    return (struct event){.time_ns = recording_time_ns(image->recording, end_ns),
                          .value = MIN(value_ns, unpaused_ns),
                          .thread = lane->thread_id,
                          .stack = stack,
                          .kind = kind};
}

static void put(struct image *image, struct event event)
{
    if (event.value > 0)
        arrput(image->recording->profile->events, event);
}

static void put_marked(struct image *image, struct lane *lane, enum event_kind kind,
                       const char *marker, int64_t value_ns, uint64_t end_ns)
{
    struct profile *profile = image->recording->profile;
    if (value_ns > 0)
        put(image,
            event_of(image, lane, kind, profile_stack(profile, 0, profile_marker(profile, marker)),
                     value_ns, end_ns));
}

static void note_holder(struct image *image, const struct event *event, uint64_t start_ns,
                        uint64_t end_ns)
{
    if (event->flags & EVENT_HOLDS_GIL)
        blame_add_clue(&image->waits.blame,
                       (struct blame_clue){0, start_ns, end_ns, event->thread, event->stack});
}

static void put_sighting(struct image *image, struct lane *lane, int account, int64_t limit_ns,
                         uint64_t end_ns)
{
    struct profile *profile = image->recording->profile;
    const struct sighting *sighting = &lane->waits.sighting;
    bool is_known = sighting->stack && sighting->epoch == profile->epoch;
    stack_id stack = is_known ? sighting->stack
                              : profile_stack(profile, 0, profile_marker(profile, MARKER_NOT_SEEN));
    struct event event = event_of(image, lane, waits_state(profile, sighting->kind, stack), stack,
                                  ledger_draw(&lane->waits.ledger, account, limit_ns), end_ns);
    event.labels =
        labels_with_task(profile, labels_of(image, lane),
                         is_known && sighting->task ? profile->strings[sighting->task] : NULL);
    event.flags = is_known && sighting->holds_gil ? EVENT_HOLDS_GIL : 0;
    put(image, event);
}

void waits_pay_sighting(struct image *image, struct lane *lane, uint64_t from_ns, uint64_t until_ns)
{
    struct waits_lane *waits = &lane->waits;
    from_ns = MAX(from_ns, MAX(waits->paid_ns, waits->ledger.last.time_ns));
    if (until_ns <= from_ns)
        return;
    int account = waits->sighting.since_ns ? (int)waits->sighting.kind : LEDGER_UNHOOKED;
    ledger_advance(&waits->ledger, account, (int64_t)(until_ns - from_ns));
    put_sighting(image, lane, account, (int64_t)(until_ns - from_ns), until_ns);
    waits->paid_ns = until_ns;
}

void waits_open(struct image *image, struct lane *lane, struct wire_thread thread,
                uint64_t start_ns)
{
    if (lane->waits.thread.serial == thread.serial)
        return;
    waits_close(image, lane);
    lane->waits = (struct waits_lane){.thread = thread, .ledger = ledger_open(start_ns)};
}

void waits_close(struct image *image, struct lane *lane)
{
    struct ledger *ledger = &lane->waits.ledger;
    if (!lane->waits.thread.serial)
        return;
    uint64_t end_ns = ledger->last.time_ns;
    bool passes_on = is_brief(ledger) && !image->waits.has_ended;
    if (passes_on)
        image->waits.last_brief = lane->waits.thread;
    const struct profile *profile = image->recording->profile;
    for (enum wait_kind kind = 0; kind < WAIT_KINDS; kind++) {
        int64_t left_ns = ledger_draw(ledger, (int)kind, INT64_MAX);
        if (passes_on)
            image->waits.orphaned_ns[kind] += left_ns;
        else
            put_marked(image, lane, waits_state(profile, kind, 0), MARKER_SHORT_WAITS, left_ns,
                       end_ns);
    }
    put_marked(image, lane, EVENT_IO, MARKER_NOT_SEEN,
               ledger_draw(ledger, LEDGER_UNHOOKED, INT64_MAX), end_ns);
    int64_t ready_ns = ledger_draw(ledger, LEDGER_READY, INT64_MAX);
    put_marked(image, lane, EVENT_READY, MARKER_NOT_SEEN, ready_ns + ledger_rounding_ns(ledger),
               end_ns);
    lane->waits.thread.serial = 0;
}

void waits_end(struct image *image, uint64_t now_ns)
{
    struct lane lane = {
        .waits = {.thread = image->waits.last_brief, .ledger = ledger_open(now_ns)}};
    for (enum wait_kind kind = 0; kind < WAIT_KINDS; kind++) {
        put_marked(image, &lane, waits_state(image->recording->profile, kind, 0),
                   MARKER_SHORT_WAITS, image->waits.orphaned_ns[kind], now_ns);
        image->waits.orphaned_ns[kind] = 0;
    }
}

bool waits_add_tally(struct image *image, struct lane *lane, const struct wire_tally *tally)
{
    struct waits_lane *waits = &lane->waits;
    if (image->waits.has_ended)
        return true;
    if (!tally->thread.serial || tally->start_ns > tally->time_ns)
        return false;
    waits_open(image, lane, tally->thread, tally->start_ns);
    bool is_seen_blocked = waits->sighting.stack && !waits->sighting.since_ns;
    bool spans_pause = tally->resumed_ns > waits->ledger.last.time_ns;
    if (tally->resumed_ns > tally->time_ns || !ledger_add(&waits->ledger, tally, is_seen_blocked))
        return false;
    waits->resumed_ns = tally->resumed_ns;
    if (spans_pause)
        ledger_skip(&waits->ledger,
                    (int64_t)(tally->time_ns -
                              MIN(MAX(tally->resumed_ns, waits->paid_ns), tally->time_ns)));
    if (is_seen_blocked) {
        int64_t owed_ns = waits->ledger.owed_ns[LEDGER_UNHOOKED];
        uint64_t end_ns = MAX(waits->sighting.seen_ns, waits->paid_ns + (uint64_t)owed_ns);
        put_sighting(image, lane, LEDGER_UNHOOKED, owed_ns, MIN(end_ns, tally->time_ns));
        waits->sighting = (struct sighting){0};
    }
    waits->next_look_ns = MIN(waits->next_look_ns, tally->time_ns);
    return true;
}

/* A thread is preempted at most a period of CPU time from its next sample, so that lends its
 * stack. Where it blocked is another matter. Returns the time that it was ready. */
static int64_t put_gaps(struct image *image, struct lane *lane, const struct event *next,
                        uint64_t end_ns)
{
    struct ledger *ledger = &lane->waits.ledger;
    if (ledger->owed_ns[LEDGER_UNHOOKED] >= GAP_MIN_NS)
        put_marked(image, lane, EVENT_IO, MARKER_NOT_SEEN,
                   ledger_draw(ledger, LEDGER_UNHOOKED, INT64_MAX), end_ns);
    if (ledger->owed_ns[LEDGER_READY] < GAP_MIN_NS)
        return 0;
    struct event ready = event_of(image, lane, EVENT_READY, next->stack,
                                  ledger_draw(ledger, LEDGER_READY, INT64_MAX), end_ns);
    ready.flags = next->flags;
    ready.labels = next->labels;
    put(image, ready);
    return ready.value;
}

static bool is_open(const struct lane *lane, const struct wire_sample *sample)
{
    return lane->waits.thread.serial && lane->waits.thread.serial == sample->thread.serial;
}

void waits_add_cpu(struct image *image, struct lane *lane, const struct wire_sample *sample,
                   struct event *event)
{
    if (!is_open(lane, sample))
        return;
    uint64_t end_ns = sample->measure.time_ns;
    event->value = ledger_weigh_cpu(&lane->waits.ledger, event->value);
    uint64_t ready_ns = (uint64_t)put_gaps(image, lane, event, end_ns - (uint64_t)event->value);
    /* A sample shows one instant, but a long one has spent its time in a single system call. */
    uint64_t call_ns = event->value > 10 * (int64_t)TIME_MS ? (uint64_t)event->value : 0;
    note_holder(image, event, end_ns - MIN(end_ns, ready_ns + call_ns), end_ns);
}

bool waits_decode_wait(struct image *image, struct lane *lane, const struct wire_sample *sample,
                       struct event *event)
{
    const struct wire_measure *measure = &sample->measure;
    struct waits_lane *waits = &lane->waits;
    struct profile *profile = image->recording->profile;
    uint64_t kind = measure->detail[1] & ~(uint64_t)WIRE_WAIT_POOLED;
    if (kind >= WAIT_KINDS || measure->value > measure->time_ns)
        return false;
    if (!is_open(lane, sample))
        return true;
    uint64_t start_ns = measure->time_ns - measure->value;
    int64_t limit_ns = measure->detail[1] & WIRE_WAIT_POOLED
                           ? INT64_MAX
                           : (int64_t)(measure->time_ns - MAX(start_ns, waits->paid_ns));
    if (kind == WAIT_GIL)
        event->flags = 0; /* the thread has only just got it */
    put_gaps(image, lane, event, start_ns);
    if (measure->detail[1] & WIRE_WAIT_POOLED && is_brief(&waits->ledger)) {
        waits->ledger.owed_ns[kind] += image->waits.orphaned_ns[kind];
        image->waits.orphaned_ns[kind] = 0;
    }
    struct event wait =
        event_of(image, lane, waits_state(profile, kind, event->stack), event->stack,
                 ledger_draw(&waits->ledger, (int)kind, limit_ns), measure->time_ns);
    wait.flags = event->flags;
    wait.labels = event->labels;
    note_holder(image, &wait, start_ns, measure->time_ns);
    if (wait.value > 0 && measure->detail[0] && wait.kind != EVENT_IDLE)
        blame_add_wait(&image->waits.blame,
                       (struct blame_wait){wait, measure->detail[0], start_ns, measure->time_ns},
                       profile);
    else
        put(image, wait);
    return true;
}

bool waits_decode_wake(struct image *image, struct lane *lane, const struct wire_sample *sample,
                       struct event *event)
{
    (void)lane;
    const struct wire_measure *measure = &sample->measure;
    if (measure->detail[0])
        blame_add_clue(&image->waits.blame,
                       (struct blame_clue){measure->detail[0], measure->time_ns, measure->time_ns,
                                           event->thread, event->stack});
    return measure->detail[0] != 0;
}
