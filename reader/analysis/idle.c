#include "analysis/idle.h"

#include <string.h>

#include "analysis/pools.h"
#include "base/containers.h"
#include "base/text.h"

struct known_function {
    const char *file; /* the end of its path */
    const char *name; /* without its class; NULL for all of the file's */
};

static const struct known_function idlers[] = {
    {"/threading.py", "join"},
    {"/threading.py", "_shutdown"},
    {"/multiprocessing/process.py", "join"},
    {"/concurrent/futures/thread.py", "_worker"},
    {"/concurrent/futures/process.py", "_process_worker"},
    {"/concurrent/futures/process.py", "_queue_management_worker"},
    {"/concurrent/futures/process.py", "wait_result_broken_or_wakeup"},
    {"/multiprocessing/pool.py", "worker"},
    {"/multiprocessing/pool.py", "_handle_tasks"},
    {"/multiprocessing/pool.py", "_handle_results"},
    {"/multiprocessing/pool.py", "_wait_for_updates"},
    {"/multiprocessing/queues.py", "_feed"},
};

/* These wait on behalf of their caller. */
static const struct known_function relays[] = {
    {"/threading.py", NULL},
    {"/queue.py", NULL},
    {"/selectors.py", NULL},
    {"/multiprocessing/connection.py", NULL},
    {"/multiprocessing/queues.py", NULL},
    {"/multiprocessing/synchronize.py", NULL},
    {"/multiprocessing/popen_fork.py", NULL},
    {"/multiprocessing/popen_forkserver.py", NULL},
};

static bool is_among(const struct known_function *list, size_t count, const char *file,
                     const char *name)
{
    for (const struct known_function *known = list; known < list + count; known++)
        if ((!known->name || strcmp(name, known->name) == 0) && text_ends_with(file, known->file))
            return true;
    return false;
}

bool idle_is(const struct profile *profile, enum event_kind kind, stack_id stack)
{
    if (kind != EVENT_LOCK_WAIT && kind != EVENT_IO)
        return kind == EVENT_SLEEP && pools_library_of(profile, stack);
    for (stack_id at = stack; at; at = profile->stacks[at].parent) {
        const struct function *function = profile_function_at(profile, at);
        if (function->kind != FUNCTION_PYTHON)
            continue;
        const char *file = profile->strings[function->file];
        const char *name = profile->strings[function->name];
        name = strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
        if (is_among(idlers, ARRAY_SIZE(idlers), file, name))
            return true;
        if (!is_among(relays, ARRAY_SIZE(relays), file, name))
            return false;
    }
    return pools_library_of(profile, stack) != 0;
}
