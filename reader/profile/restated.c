#include "profile/restated.h"

#include "base/index.h"

struct balance {
    thread_id thread;
    stack_id stack;
    label_id labels;
    uint32_t kind;
    int64_t bytes;
    int64_t restated_ns;
};

/* One process's. */
struct books {
    struct balance *balances;
    struct index index;
};

static process_id process_of(const struct profile *profile, const struct event *event)
{
    return profile->threads[event->thread].process;
}

static bool is_restated(const struct event *event)
{
    return event->flags & EVENT_RESTATED;
}

static int compare_events(const void *left, const void *right, void *context)
{
    const struct profile *profile = context;
    const struct event *a = &profile->events[*(const size_t *)left];
    const struct event *b = &profile->events[*(const size_t *)right];
    if (process_of(profile, a) != process_of(profile, b))
        return process_of(profile, a) < process_of(profile, b) ? -1 : 1;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return is_restated(a) - is_restated(b);
}

static int64_t add_wrapping(int64_t a, uint64_t b)
{
    return (int64_t)((uint64_t)a + b);
}

static void book(struct books *books, struct event *event, bool is_first)
{
    struct balance key = {event->thread, event->stack, event->labels, event->kind, 0, 0};
    uint32_t at =
        INDEX_INTERN(&books->index, books->balances, key, offsetof(struct balance, bytes));
    struct balance *balance = &books->balances[at];
    if (is_restated(event) && !is_first) {
        event->value = add_wrapping(event->value, -(uint64_t)balance->bytes);
        event->flags &= ~EVENT_RESTATED;
        balance->restated_ns = event->time_ns;
    }
    balance->bytes = add_wrapping(balance->bytes, (uint64_t)event->value);
}

/* Those that a restatement does not name hold nothing any more. */
static void close_others(struct profile *profile, struct books *books, int64_t time_ns)
{
    size_t kept = 1;
    index_free(&books->index);
    for (size_t i = 1; i < arrlenu(books->balances); i++) {
        struct balance balance = books->balances[i];
        struct event closing = {time_ns,
                                add_wrapping(0, -(uint64_t)balance.bytes),
                                balance.thread,
                                balance.stack,
                                .labels = balance.labels,
                                .kind = (uint16_t)balance.kind};
        if (balance.restated_ns == time_ns) {
            books->balances[kept] = balance;
            index_find(&books->index, books->balances, sizeof balance, &balance,
                       offsetof(struct balance, bytes), (uint32_t)kept++);
        } else if (balance.bytes) {
            arrput(profile->events, closing);
        }
    }
    arrsetlen(books->balances, kept);
}

/* Returns where the next process's events begin. */
static const size_t *join_process(struct profile *profile, const size_t *at, const size_t *end)
{
    struct books books = {0};
    arrput(books.balances, (struct balance){0});
    struct event first = profile->events[*at];
    while (at < end && process_of(profile, &profile->events[*at]) == process_of(profile, &first)) {
        struct event event = profile->events[*at];
        bool is_first = is_restated(&first) && event.time_ns == first.time_ns;
        book(&books, &profile->events[*at++], is_first);
        bool goes_on = at < end && profile->events[*at].time_ns == event.time_ns &&
                       process_of(profile, &profile->events[*at]) == process_of(profile, &first);
        if (is_restated(&event) && !is_first && !goes_on)
            close_others(profile, &books, event.time_ns);
    }
    arrfree(books.balances);
    index_free(&books.index);
    return at;
}

void restated_join(struct profile *profile)
{
    size_t *order = NULL;
    bool has_restated = false;
    for (size_t i = 0; i < arrlenu(profile->events); i++) {
        const struct event *event = &profile->events[i];
        if (event->kind != EVENT_HELD && event->kind != EVENT_UNTOUCHED)
            continue;
        arrput(order, i);
        has_restated |= is_restated(event);
    }
    if (has_restated) {
        qsort_r(order, arrlenu(order), sizeof *order, compare_events, profile);
        for (const size_t *at = order, *end = order + arrlen(order); at < end;)
            at = join_process(profile, at, end);
    }
    arrfree(order);
}
