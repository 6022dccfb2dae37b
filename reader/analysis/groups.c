#include "analysis/groups.h"

#include <inttypes.h>

#include "base/index.h"

/* What decides an event's group. */
enum basis {
    BY_THREAD,
    BY_PROCESS,
    BY_PLACE, /* processes share a group if it has the same name */
    BY_LABEL, /* and so do sets of labels */
};

static enum basis find_basis(const char *key)
{
    if (strcmp(key, "thread") == 0)
        return BY_THREAD;
    if (strcmp(key, "process") == 0)
        return BY_PROCESS;
    return strcmp(key, "host") == 0 || strcmp(key, "rank") == 0 ? BY_PLACE : BY_LABEL;
}

static uint32_t identify(const struct profile *profile, const struct event *event, enum basis basis)
{
    if (basis == BY_LABEL)
        return event->labels;
    return basis == BY_THREAD ? event->thread : profile->threads[event->thread].process;
}

static char *group_name(const struct profile *profile, const struct event *event, const char *key)
{
    const struct thread *thread = &profile->threads[event->thread];
    const struct process *process = &profile->processes[thread->process];
    if (strcmp(key, "thread") == 0)
        return xasprintf("thread=%s (%" PRId32 ")", profile->strings[thread->name], thread->tid);
    if (strcmp(key, "process") == 0)
        return xasprintf("process=%" PRId32 " (%s)", process->pid, profile->strings[process->host]);
    if (strcmp(key, "host") == 0)
        return xasprintf("host=%s", profile->strings[process->host]);
    if (strcmp(key, "rank") == 0)
        return process->rank < 0 ? xstrdup("no rank") : xasprintf("rank=%" PRId32, process->rank);
    const char *value = profile_label_value(profile, event->labels, key);
    return value ? xasprintf("%s=%s", key, value) : xasprintf("no %s", key);
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    return a->total != b->total ? (a->total < b->total ? 1 : -1) : strcmp(a->name, b->name);
}

struct group *groups_new(const struct profile *profile, const struct sample *samples,
                         const char *key)
{
    enum basis basis = find_basis(key);
    uint32_t *known =
        xcalloc(arrlenu(profile->labels) + arrlenu(profile->threads) + arrlenu(profile->processes),
                sizeof *known);
    struct group *groups = NULL;
    struct index index = {0};
    char **names = NULL; /* as `known`, it counts groups from 1 */
    arrput(names, NULL);
    for (size_t i = 0; i < arrlenu(samples); i++) {
        const struct event *event = &profile->events[samples[i].event];
        uint32_t *number = &known[identify(profile, event, basis)];
        if (!*number) {
            char *name = group_name(profile, event, key);
            *number = basis < BY_PLACE ? arrlenu(names)
                                       : index_find_string(&index, names, name, arrlenu(names));
            if (*number == arrlenu(names)) {
                arrput(names, name);
                arrput(groups, ((struct group){.name = name, .thread = event->thread}));
            } else {
                free(name);
            }
        }
        groups[*number - 1].total += samples[i].value;
        arrput(groups[*number - 1].samples, samples[i]);
    }
    free(known);
    arrfree(names);
    index_free(&index);
    if (groups)
        qsort(groups, arrlenu(groups), sizeof *groups, compare_groups);
    return groups;
}

void groups_free(struct group *groups)
{
    for (size_t i = 0; i < arrlenu(groups); i++) {
        free(groups[i].name);
        arrfree(groups[i].samples);
    }
    arrfree(groups);
}
