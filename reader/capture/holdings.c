#include "capture/holdings.h"

#include "pyshim/time.h"

/* A span lasts for this fraction of the process's age. */
#define SPAN_SHARE 100
#define SPAN_NS_MIN TIME_MS

/* The capture tells moments apart by this much. */
#define MOMENT_NS 1000

/* A process that comes to hold this much more than after its interpreter's end is not exiting. */
#define OUTLIVING_BYTES (8 << 20)

void holdings_init(struct holdings *holdings, struct recording *recording, uint64_t start_ns)
{
    *holdings =
        (struct holdings){.recording = recording, .start_ns = start_ns, .written_ns = start_ns};
    arrput(holdings->holders, (struct holder){0});
}

void holdings_clean_up(struct holdings *holdings)
{
    arrfree(holdings->holders);
    index_free(&holdings->index);
    arrfree(holdings->listed);
    arrfree(holdings->changes);
}

static uint32_t intern(struct holdings *holdings, struct holder holder)
{
    return INDEX_INTERN(&holdings->index, holdings->holders, holder,
                        offsetof(struct holder, blocks));
}

uint32_t holdings_holder(struct holdings *holdings, const struct event *event)
{
    return intern(holdings,
                  (struct holder){event->thread, event->stack, event->labels, .blocks = 0});
}

void holdings_add(struct holdings *holdings, uint32_t holder, uint64_t time_ns, struct amounts by)
{
    arrput(holdings->changes,
           ((struct change){time_ns, holder, (uint32_t)arrlenu(holdings->changes), by}));
}

static void put(const struct holdings *holdings, const struct holder *holder, struct event event)
{
    event.time_ns = recording_time_ns(holdings->recording, holdings->written_ns);
    event.thread = holder->thread;
    event.stack = holder->stack;
    event.labels = holder->labels;
    if (event.value)
        arrput(holdings->recording->profile->events, event);
}

void holdings_correct(struct holdings *holdings, uint32_t holder, int64_t untouched)
{
    holdings->holders[holder].written.untouched += untouched;
    put(holdings, &holdings->holders[holder],
        (struct event){.kind = EVENT_UNTOUCHED, .value = untouched});
}

static void apply(struct holdings *holdings, const struct change *change)
{
    struct holder *holder = &holdings->holders[change->holder];
    holder->unwritten.allocated += change->by.allocated;
    holder->unwritten.held += change->by.held;
    holder->unwritten.untouched += change->by.untouched;
    holdings->held += change->by.held;
    if (!holder->is_listed)
        arrput(holdings->listed, change->holder);
    holder->is_listed = true;
}

static void write_amount(const struct holdings *holdings, const struct holder *holder,
                         enum event_kind kind, int64_t *unwritten, int64_t *written)
{
    put(holdings, holder, (struct event){.kind = kind, .value = *unwritten});
    *written += *unwritten;
    *unwritten = 0;
}

enum {
    WRITE_ALLOCATED = 1,
    WRITE_HELD = 2,
};

static void write_listed(struct holdings *holdings, uint64_t time_ns, unsigned parts)
{
    uint64_t earliest_ns = holdings->written_ns + MOMENT_NS;
    holdings->written_ns = time_ns > earliest_ns ? time_ns : earliest_ns;
    for (size_t i = 0; i < arrlenu(holdings->listed); i++) {
        struct holder *holder = &holdings->holders[holdings->listed[i]];
        struct amounts *from = &holder->unwritten, *to = &holder->written;
        if (parts & WRITE_ALLOCATED)
            write_amount(holdings, holder, EVENT_ALLOCATED, &from->allocated, &to->allocated);
        if (parts & WRITE_HELD) {
            write_amount(holdings, holder, EVENT_HELD, &from->held, &to->held);
            write_amount(holdings, holder, EVENT_UNTOUCHED, &from->untouched, &to->untouched);
        }
        holder->is_listed = parts != (WRITE_ALLOCATED | WRITE_HELD);
    }
    if (parts == (WRITE_ALLOCATED | WRITE_HELD))
        arrsetlen(holdings->listed, 0);
}

/* The change after which most is held. */
static const struct change *highest(const struct change *first, const struct change *end)
{
    const struct change *top = first;
    int64_t held = 0, most = INT64_MIN;
    for (const struct change *at = first; at < end; at++) {
        held += at->by.held;
        top = held > most ? at : top;
        most = held > most ? held : most;
    }
    return top;
}

static void book_span(struct holdings *holdings, const struct change *first,
                      const struct change *end)
{
    const struct change *top = highest(first, end);
    int64_t before = holdings->held;
    for (const struct change *at = first; at < end; at++) {
        apply(holdings, at);
        if (at == top && at + 1 < end && holdings->held > before)
            write_listed(holdings, at->time_ns, WRITE_HELD);
    }
    write_listed(holdings, end[-1].time_ns, WRITE_ALLOCATED | WRITE_HELD);
}

static void book_spans(struct holdings *holdings, const struct change *first,
                       const struct change *end)
{
    for (const struct change *next = first; next < end; first = next) {
        uint64_t span_ns = (first->time_ns - holdings->start_ns) / SPAN_SHARE + SPAN_NS_MIN;
        while (next < end && next->time_ns - first->time_ns < span_ns)
            next++;
        book_span(holdings, first, next);
    }
}

/* Returns the first change that shows the process to go on, or `end`. */
static const struct change *book_teardown(struct holdings *holdings, const struct change *at,
                                          const struct change *end)
{
    for (; at < end && holdings->held + at->by.held - holdings->teardown_low < OUTLIVING_BYTES;
         at++) {
        apply(holdings, at);
        if (holdings->held < holdings->teardown_low)
            holdings->teardown_low = holdings->held;
    }
    return at;
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

void holdings_book(struct holdings *holdings, uint64_t teardown_ns)
{
    holdings->highest_ns = 0;
    if (!arrlenu(holdings->changes))
        return;
    qsort(holdings->changes, arrlenu(holdings->changes), sizeof *holdings->changes,
          compare_changes);
    const struct change *first = holdings->changes, *end = first + arrlen(holdings->changes);
    const struct change *split = end;
    holdings->highest_ns = highest(first, end)->time_ns;
    if (teardown_ns && teardown_ns != holdings->outlived_teardown_ns)
        while (split > first && split[-1].time_ns >= teardown_ns)
            split--;
    book_spans(holdings, first, split);
    if (split > first)
        holdings->teardown_low = holdings->held;

    const struct change *resumed = book_teardown(holdings, split, end);
    if (resumed > split)
        write_listed(holdings, resumed[-1].time_ns, WRITE_ALLOCATED);
    if (resumed < end)
        holdings->outlived_teardown_ns = teardown_ns;
    book_spans(holdings, resumed, end);
    if (resumed < end)
        holdings->teardown_low = holdings->held;
    arrsetlen(holdings->changes, 0);
}

static void restate(const struct holdings *holdings, const struct holder *holder)
{
    struct event event = {
        .kind = EVENT_HELD, .value = holder->written.held, .flags = EVENT_RESTATED};
    put(holdings, holder, event);
    event.kind = EVENT_UNTOUCHED;
    event.value = holder->written.untouched;
    put(holdings, holder, event);
}

uint32_t *holdings_carry(struct holdings *holdings, struct copier *copier, process_id process,
                         bool restates)
{
    struct holder *old = holdings->holders;
    uint32_t *moved = xcalloc(arrlenu(old), sizeof *moved);
    holdings->holders = NULL;
    arrput(holdings->holders, old[0]);
    index_free(&holdings->index);
    arrsetlen(holdings->listed, 0);
    for (size_t i = 1; i < arrlenu(old); i++) {
        struct holder holder = old[i];
        if (!holder.blocks && !holder.is_listed)
            continue;
        holder.thread = copier_thread(copier, holder.thread, process);
        holder.stack = copier_stack(copier, holder.stack);
        holder.labels = copier_labels(copier, holder.labels);
        moved[i] = intern(holdings, holder);
        if (holder.is_listed)
            arrput(holdings->listed, moved[i]);
        if (restates)
            restate(holdings, &holder);
    }
    arrfree(old);
    return moved;
}
