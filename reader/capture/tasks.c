#include "capture/tasks.h"

#include <sys/param.h>

#include "base/containers.h"
#include "capture/labels.h"
#include "capture/look.h"
#include "capture/remote_tasks.h"

/* Listing tasks may take one part in this many of a core. What it did not use lately is saved,
 * since the first lists also open the sources. */
#define TIME_PARTS 50
#define SAVED_NS_MAX (2 * TIME_SECOND)

/* How far the record of an await may lag. */
#define PAY_INTERVAL_NS (2 * TIME_SECOND)

struct await {
    stack_id stack;
    label_id labels;
    uint64_t from_ns;
};

struct awaiting {
    uintptr_t key;
    struct await value;
};

static bool runs_loop(const char *name, size_t length)
{
    for (const char *const *known = remote_tasks_runners; *known; known++)
        if (length == strlen(*known) && memcmp(name, *known, length) == 0)
            return true;
    return false;
}

bool tasks_are_run_by(const struct ring_record *code)
{
    const struct wire_code *wire = (const struct wire_code *)code;
    return runs_loop((const char *)(wire + 1), wire->name.length);
}

bool tasks_are_run_in(const struct profile *profile, stack_id stack)
{
    for (; stack; stack = profile->stacks[stack].parent) {
        const char *name = profile->strings[profile_function_at(profile, stack)->name];
        if (runs_loop(name, strlen(name)))
            return true;
    }
    return false;
}

static void record(struct image *image, struct lane *lane, struct await *await, uint64_t until_ns)
{
    struct recording *recording = image->recording;
    uint64_t from_ns = MAX(await->from_ns, lane->waits.resumed_ns);
    if (until_ns <= from_ns)
        return;
    image_process(image);
    struct event event = {
        .time_ns = recording_time_ns(recording, until_ns),
        .value = (int64_t)(until_ns - from_ns),
        .thread = profile_thread(recording->profile, image->process_id, lane->tasks.thread.serial),
        .stack = await->stack,
        .labels = await->labels,
        .kind = EVENT_AWAIT,
    };
    arrput(recording->profile->events, event);
    await->from_ns = until_ns;
}

static void record_all(struct image *image, struct lane *lane, uint64_t until_ns)
{
    for (size_t i = 0; i < hmlenu(lane->tasks.awaiting); i++)
        record(image, lane, &lane->tasks.awaiting[i].value, until_ns);
    hmfree(lane->tasks.awaiting);
}

void tasks_flush(struct image *image, struct lane *lane)
{
    record_all(image, lane, lane->tasks.seen_ns);
    lane->tasks.since_ns = 0;
}

/* Its stack is 0 if the task is not suspended. */
static struct await read_await(struct image *image, struct remote_task task, uint64_t from_ns)
{
    struct remote_python *python = image->remote_python;
    if (!remote_tasks_follow(python, task))
        return (struct await){0};
    char *name = remote_tasks_name(python->layout, task.name);
    label_id labels = labels_with_task(image->recording->profile, 0, name);
    free(name);
    return (struct await){look_merge(image, NULL), labels, from_ns};
}

/* What differs from the last list is taken to have changed at `change_ns`. */
static void compare(struct image *image, struct lane *lane, const struct remote_task *list,
                    uint64_t change_ns)
{
    struct awaiting *awaiting = NULL;
    for (size_t i = 0; i < arrlenu(list); i++) {
        struct await await = read_await(image, list[i], change_ns);
        struct await before = hmget(lane->tasks.awaiting, list[i].coroutine);
        if (!await.stack)
            continue;
        if (before.stack == await.stack && before.labels == await.labels) {
            await = before;
            (void)hmdel(lane->tasks.awaiting, list[i].coroutine);
        }
        if (change_ns > await.from_ns + PAY_INTERVAL_NS)
            record(image, lane, &await, change_ns);
        hmput(awaiting, list[i].coroutine, await);
    }
    record_all(image, lane, change_ns);
    lane->tasks.awaiting = awaiting;
}

/* Tasks change only while their thread runs. If it has slept since the last list and waits again,
 * they did so just before this call; otherwise the middle is as good as any moment. */
static uint64_t time_of_change(const struct tasks *tasks, uint64_t since_ns, uint64_t now_ns)
{
    if (since_ns && since_ns <= now_ns && (tasks->since_ns || !hmlen(tasks->awaiting)))
        return MAX(since_ns, tasks->seen_ns);
    return tasks->seen_ns ? tasks->seen_ns + (now_ns - tasks->seen_ns) / 2 : now_ns;
}

static void list_tasks(struct image *image, uint32_t index, uint64_t since_ns, uint64_t now_ns)
{
    struct lane *lane = image_lane(image, index);
    struct remote_python *python = look_python(image);
    if (python->layout &&
        !remote_python_follow(python, image->peer->shared->slots[index].wait.self))
        return;
    struct remote_task *list = python->layout ? remote_tasks_list(python) : NULL;
    compare(image, lane, list, time_of_change(&lane->tasks, since_ns, now_ns));
    arrfree(list);
    lane->tasks.since_ns = since_ns;
    lane->tasks.seen_ns = now_ns;
}

void tasks_watch(struct image *image, uint32_t index, uint64_t now_ns)
{
    struct lane *lane = image_lane(image, index);
    struct tasks *tasks = &lane->tasks;
    const struct shared_slot *slot = &image->peer->shared->slots[index];
    if (!tasks->may_exist)
        return;
    if (tasks->thread.serial != lane->waits.thread.serial) {
        tasks_flush(image, lane);
        *tasks = (struct tasks){.may_exist = true, .thread = lane->waits.thread};
    }
    uint64_t since_ns = slot->wait.since_ns;
    if (since_ns && since_ns == tasks->since_ns) {
        tasks->seen_ns = now_ns;
    } else if (now_ns >= tasks->next_ns) {
        uint64_t before_ns = time_now_ns(CLOCK_THREAD_CPUTIME_ID);
        list_tasks(image, index, since_ns, now_ns);
        uint64_t cost_ns = time_now_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
        tasks->next_ns = MAX(tasks->next_ns, now_ns - SAVED_NS_MAX) + TIME_PARTS * cost_ns;
    }
}
