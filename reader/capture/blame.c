#include "capture/blame.h"

#include <sys/param.h>

#include "base/containers.h"
#include "pyshim/time.h"

/* Each wait searches all clues, so both are bounded. The shim's rate keeps them far lower. */
#define CLUES_KEPT 256
#define CLUES_MAX 8192
#define WAITS_MAX 2048

/* A thread that blocks with the GIL in hand may show that only when it goes on. */
#define PATIENCE_NS (500 * TIME_MS)

static void forget_clues(struct blame *blame, size_t count)
{
    if (count)
        arrdeln(blame->clues, 0, count);
    for (size_t i = 0; i < ARRAY_SIZE(blame->old_clues); i++)
        blame->old_clues[i] -= MIN(blame->old_clues[i], count);
}

void blame_add_clue(struct blame *blame, struct blame_clue clue)
{
    if (arrlenu(blame->clues) == CLUES_MAX)
        forget_clues(blame, CLUES_MAX / 4);
    arrput(blame->clues, clue);
}

static bool falls_in(const struct blame_clue *clue, const struct blame_wait *wait)
{
    return clue->end_ns >= wait->start_ns && clue->start_ns <= wait->end_ns &&
           clue->thread != wait->event.thread;
}

static const struct blame_clue *last_waker(const struct blame *blame, const struct blame_wait *wait)
{
    const struct blame_clue *found = NULL;
    for (size_t i = 0; i < arrlenu(blame->clues); i++) {
        const struct blame_clue *clue = &blame->clues[i];
        if (clue->lock == wait->lock && falls_in(clue, wait) &&
            (!found || clue->end_ns > found->end_ns))
            found = clue;
    }
    return found;
}

/* Several may hold it in turn. The one nearest to an arbitrary moment gets its share in sum. */
static const struct blame_clue *gil_holder(const struct blame *blame, const struct blame_wait *wait)
{
    uint64_t moment_ns =
        wait->start_ns + wait->end_ns * UINT32_C(0x9e3779b1) % (wait->end_ns - wait->start_ns + 1);
    const struct blame_clue *found = NULL;
    uint64_t least_ns = UINT64_MAX;
    for (size_t i = 0; i < arrlenu(blame->clues); i++) {
        const struct blame_clue *clue = &blame->clues[i];
        uint64_t distance_ns = MAX(clue->start_ns, moment_ns) - MIN(clue->end_ns, moment_ns);
        if (!clue->lock && falls_in(clue, wait) && distance_ns < least_ns) {
            found = clue;
            least_ns = distance_ns;
        }
    }
    return found;
}

/* The GIL is given up some way after the line that held it, so its waker comes second. */
static const struct blame_clue *culprit(const struct blame *blame, const struct blame_wait *wait)
{
    const struct blame_clue *holder =
        wait->event.kind == EVENT_GIL_WAIT ? gil_holder(blame, wait) : NULL;
    return holder ? holder : last_waker(blame, wait);
}

/* Judges the first `count` waits. Those for the GIL that end after `patient_ns` may stay. */
static void judge(struct blame *blame, size_t count, uint64_t patient_ns, struct profile *profile)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct blame_wait wait = blame->waits[i];
        const struct blame_clue *clue = culprit(blame, &wait);
        if (!clue && wait.event.kind == EVENT_GIL_WAIT && wait.end_ns > patient_ns &&
            wait.end_ns - wait.start_ns > TIME_MS) {
            blame->waits[kept++] = wait;
            continue;
        }
        wait.event.cause_thread = clue ? clue->thread : 0;
        wait.event.cause_stack = clue ? clue->stack : 0;
        arrput(profile->events, wait.event);
    }
    if (count > kept)
        arrdeln(blame->waits, kept, count - kept);
}

void blame_add_wait(struct blame *blame, struct blame_wait wait, struct profile *profile)
{
    if (arrlenu(blame->waits) == WAITS_MAX) {
        judge(blame, WAITS_MAX / 4, UINT64_MAX, profile);
        blame->old_waits -= MIN(blame->old_waits, WAITS_MAX / 4);
    }
    arrput(blame->waits, wait);
}

void blame_advance(struct blame *blame, uint64_t now_ns, struct profile *profile)
{
    judge(blame, blame->old_waits, now_ns - PATIENCE_NS, profile);
    blame->old_waits = arrlenu(blame->waits);
    size_t count = arrlenu(blame->clues);
    forget_clues(blame, MIN(blame->old_clues[1], count - MIN(count, CLUES_KEPT)));
    blame->old_clues[1] = blame->old_clues[0];
    blame->old_clues[0] = arrlenu(blame->clues);
}

void blame_flush(struct blame *blame, struct profile *profile)
{
    judge(blame, arrlenu(blame->waits), UINT64_MAX, profile);
    arrfree(blame->waits);
    arrfree(blame->clues);
    *blame = (struct blame){0};
}
