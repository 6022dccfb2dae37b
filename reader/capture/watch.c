#include "capture/watch.h"

#include <sys/param.h>

#include "base/containers.h"
#include "capture/blocked.h"
#include "capture/look.h"
#include "capture/tasks.h"

/* A thread is looked at once it has stood still this long. */
#define STILL_NS (15 * TIME_MS)

/* Looks come from an allowance, so that threads which sleep in a loop do not keep the reader busy.
 * Its second half is kept for long waits. A thread's first look is free after this long. */
#define FIRST_LOOK_NS (250 * TIME_MS)
#define LOOK_COST_NS (25 * TIME_MS)
#define ALLOWANCE_NS (128 * LOOK_COST_NS)
#define LONG_WAIT_NS (2 * TIME_SECOND)

/* A wait that no hook saw is checked less often as it ages. */
#define CHECKS_IN_AGE 4
#define CHECK_INTERVAL_MAX_NS (4 * TIME_SECOND)

/* How far the record of a wait in progress may lag. */
#define PAY_INTERVAL_NS TIME_SECOND

struct watched {
    struct image *image;
    struct lane *lane;
    const struct shared_slot *slot;
    uint32_t index;
    uint64_t now_ns;
    bool is_final;
};

/* Whether the ledger has seen all that the thread has written. */
static bool is_current(const struct watched *watched)
{
    const struct waits_lane *waits = &watched->lane->waits;
    return watched->slot->tid && watched->slot->serial == waits->thread.serial &&
           watched->slot->wait.tallies == waits->ledger.last.number;
}

static bool may_look(const struct watched *watched, uint64_t age_ns)
{
    uint64_t *paid_ns = &watched->image->waits.looks_paid_ns;
    if (watched->is_final || (!watched->lane->waits.next_look_ns && age_ns >= FIRST_LOOK_NS))
        return true;
    *paid_ns = MAX(*paid_ns, watched->now_ns);
    if (*paid_ns - watched->now_ns > (age_ns < LONG_WAIT_NS ? ALLOWANCE_NS / 2 : ALLOWANCE_NS))
        return false;
    *paid_ns += LOOK_COST_NS;
    return true;
}

/* A sighting with no stack if the thread runs, or has moved on meanwhile. */
static struct sighting sight(const struct watched *watched, uint64_t since_ns)
{
    watched->lane->waits.next_look_ns = watched->now_ns;
    struct look look = look_at(watched->image, watched->index);
    if (!look.stack || look.is_running || look.since_ns != since_ns || !is_current(watched))
        return (struct sighting){0};
    watched->lane->tasks.may_exist |=
        tasks_are_run_in(watched->image->recording->profile, look.stack);
    return (struct sighting){.stack = look.stack,
                             .task = look.task,
                             .epoch = watched->image->recording->profile->epoch,
                             .kind = look.kind,
                             .holds_gil = look.holds_gil,
                             .since_ns = since_ns,
                             .seen_ns = watched->now_ns,
                             .runs = look.runs};
}

static bool is_fresh(const struct watched *watched)
{
    const struct sighting *sighting = &watched->lane->waits.sighting;
    return sighting->stack && sighting->epoch == watched->image->recording->profile->epoch;
}

static void watch_call(const struct watched *watched, uint64_t since_ns)
{
    struct waits_lane *waits = &watched->lane->waits;
    if (waits->sighting.since_ns != since_ns) {
        if (waits->sighting.stack && !waits->sighting.since_ns)
            waits_pay_sighting(watched->image, watched->lane, 0, waits->sighting.seen_ns);
        waits->sighting = (struct sighting){0};
    }
    uint64_t age_ns = watched->now_ns - since_ns;
    if (!is_fresh(watched) && (age_ns >= STILL_NS || watched->is_final) &&
        may_look(watched, age_ns))
        waits->sighting = sight(watched, since_ns);
    if (waits->sighting.stack)
        waits->sighting.seen_ns = watched->now_ns;
}

static void watch_unhooked(const struct watched *watched)
{
    struct waits_lane *waits = &watched->lane->waits;
    if (waits->sighting.since_ns)
        waits->sighting = (struct sighting){0};
    uint64_t age_ns = watched->now_ns - MIN(waits->ledger.last.time_ns, watched->now_ns);
    if (!watched->is_final && (age_ns < STILL_NS || watched->now_ns < waits->next_look_ns))
        return;
    const struct peer *peer = watched->image->peer;
    uint64_t runs = blocked_runs(peer->pid, peer_outer_tid(peer, waits->thread.tid));
    if (is_fresh(watched) && runs && runs == waits->sighting.runs) {
        waits->sighting.seen_ns = watched->now_ns;
        waits->next_look_ns = watched->now_ns + MIN(age_ns / CHECKS_IN_AGE, CHECK_INTERVAL_MAX_NS);
    } else if (may_look(watched, age_ns)) {
        struct sighting next = sight(watched, 0);
        if (next.stack && waits->sighting.stack)
            waits_pay_sighting(watched->image, watched->lane, 0, waits->sighting.seen_ns);
        if (next.stack)
            waits->sighting = next;
    }
}

/* A wait for a lock is recorded when it ends, since only then is it known who ended it. */
static void keep_up(const struct watched *watched)
{
    struct waits_lane *waits = &watched->lane->waits;
    const struct sighting *sighting = &waits->sighting;
    if (!is_fresh(watched))
        return;
    uint64_t from_ns = MAX(sighting->since_ns, MAX(waits->paid_ns, waits->ledger.last.time_ns));
    if (sighting->holds_gil && sighting->seen_ns == watched->now_ns)
        blame_add_clue(&watched->image->waits.blame,
                       (struct blame_clue){0, from_ns, sighting->seen_ns, watched->lane->thread_id,
                                           sighting->stack});
    if (sighting->seen_ns >= from_ns + PAY_INTERVAL_NS &&
        (!sighting->since_ns || sighting->kind > WAIT_LOCK))
        waits_pay_sighting(watched->image, watched->lane, from_ns, sighting->seen_ns);
}

/* The short calls since the last tally are in the slot, but not the CPU time. */
static void add_last_tally(const struct watched *watched, uint64_t time_ns)
{
    struct wire_tally tally = watched->lane->waits.ledger.last;
    tally.thread = watched->lane->waits.thread;
    tally.time_ns = MAX(time_ns, tally.time_ns);
    tally.resumed_ns = watched->lane->waits.resumed_ns;
    tally.blocked++;
    tally.slow_calls++;
    for (int kind = 0; kind < WAIT_KINDS; kind++)
        tally.called_ns[kind] = wait_called_ns(watched->slot->wait.called[kind], tally.time_ns);
    waits_add_tally(watched->image, watched->lane, &tally);
}

static void end_thread(const struct watched *watched, uint64_t since_ns)
{
    struct image *image = watched->image;
    struct waits_lane *waits = &watched->lane->waits;
    if (since_ns && !waits->sighting.stack)
        waits->sighting =
            (struct sighting){.kind = watched->slot->wait.kind % WAIT_KINDS, .since_ns = since_ns};
    if (since_ns || waits->sighting.stack) {
        waits_pay_sighting(image, watched->lane, since_ns, watched->now_ns);
        add_last_tally(watched, watched->now_ns);
    }
}

static bool is_before_pass(const struct watched *watched, uint64_t time_ns)
{
    return time_ns >= watched->image->peer->hello.time_ns && time_ns <= watched->now_ns;
}

static void watch_thread(struct watched *watched)
{
    const struct shared_slot *slot = watched->slot;
    struct wire_thread thread = {slot->tid, slot->serial};
    uint64_t start_ns = slot->wait.start_ns;
    if (!thread.tid || !is_before_pass(watched, start_ns))
        return;
    /* A thread that began before this pass has had its predecessor's records read in it. */
    watched->lane = image_lane(watched->image, watched->index);
    waits_open(watched->image, watched->lane, thread, start_ns);
    tasks_watch(watched->image, watched->index, watched->now_ns);
    uint64_t since_ns = slot->wait.since_ns;
    if (!is_current(watched) || (since_ns && !is_before_pass(watched, since_ns)))
        return;
    watched->lane->waits.resumed_ns = watched->image->peer->shared->resumed_ns;
    if (since_ns)
        watch_call(watched, since_ns);
    else
        watch_unhooked(watched);
    if (watched->is_final)
        end_thread(watched, since_ns);
    else
        keep_up(watched);
}

static void watch_threads(struct image *image, uint64_t now_ns, bool is_final)
{
    const struct shared *shared = image->peer->shared;
    uint32_t count = shared->slot_count;
    for (uint32_t i = 0; i < count && count <= SHARED_SLOTS_MAX; i++)
        watch_thread(&(struct watched){image, NULL, &shared->slots[i], i, now_ns, is_final});
}

static void settle(struct image *image)
{
    for (uint32_t slot = 0; slot < arrlenu(image->lanes); slot++) {
        struct lane *lane = image_lane(image, slot);
        const struct sighting *sighting = &lane->waits.sighting;
        if (lane->waits.thread.serial && sighting->stack)
            waits_pay_sighting(image, lane, sighting->since_ns, sighting->seen_ns);
        tasks_flush(image, lane);
    }
    blame_flush(&image->waits.blame, image->recording->profile);
}

static ptrdiff_t find_watched(const struct image *image)
{
    ptrdiff_t index = arrlen(image->recording->watched) - 1;
    while (index >= 0 && image->recording->watched[index] != image)
        index--;
    return index;
}

void watch_pass(struct image *image, uint64_t now_ns)
{
    if (!image->peer->hello.wants_wall || image->waits.has_ended)
        return;
    if (find_watched(image) < 0)
        arrput(image->recording->watched, image);
    bool is_paused = image->peer->shared->paused;
    if (is_paused && !image->waits.is_paused)
        settle(image);
    image->waits.is_paused = is_paused;
    if (!is_paused)
        watch_threads(image, now_ns, false);
    blame_advance(&image->waits.blame, now_ns, image->recording->profile);
}

/* A thread that was running is known up to its last sample. */
static void close_thread(struct image *image, struct lane *lane)
{
    tasks_flush(image, lane);
    if (!lane->waits.thread.serial)
        return;
    struct thread *thread = image_thread(image, lane, lane->waits.thread);
    thread->start_ns = recording_time_ns(image->recording, lane->waits.ledger.last.start_ns);
    thread->end_ns = recording_time_ns(image->recording, lane->waits.ledger.last.time_ns);
    thread->changed = true;
    waits_close(image, lane);
}

void watch_end(struct image *image, uint64_t now_ns)
{
    struct recording *recording = image->recording;
    if (image->peer->hello.wants_wall && !image->waits.has_ended)
        image->peer->shared->paused ? settle(image) : watch_threads(image, now_ns, true);
    image->waits.has_ended = true;
    for (uint32_t i = 0; i < arrlenu(image->lanes); i++)
        close_thread(image, image_lane(image, i));
    waits_end(image, now_ns);
    blame_flush(&image->waits.blame, recording->profile);
    ptrdiff_t index = find_watched(image);
    if (index >= 0)
        arrdelswap(recording->watched, index);
}

void watch_settle(struct recording *recording)
{
    for (size_t i = 0; i < arrlenu(recording->watched); i++)
        settle(recording->watched[i]);
}
