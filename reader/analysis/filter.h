/* Narrows a profile by thread, process, label, pattern and time. */
#ifndef PYSHIM_ANALYSIS_FILTER_H
#define PYSHIM_ANALYSIS_FILTER_H

#include <regex.h>

#include "profile/profile.h"

/* All zeros lets everything through. The lists are stb_ds arrays. */
struct filter {
    const char **threads;       /* any of: a thread id, or a glob for the name */
    const char **processes;     /* any of: a pid, "rank:N", "host:GLOB", or part of the command */
    const char **labels;        /* all of: "KEY" or "KEY=GLOB" */
    regex_t *matches;           /* each must match a frame of the stack */
    regex_t *excludes;          /* none may */
    int64_t since_ns, until_ns; /* since the Unix epoch; 0 for no bound */
};

bool filter_passes_process(const struct filter *filter, const struct profile *profile,
                           process_id process);

bool filter_is_empty(const struct filter *filter);

/* A filter worked out for one profile, time aside. Each array says which ids are refused. */
struct sieve {
    bool *threads, *labels;
    bool *stacks; /* NULL without patterns */
};

struct sieve sieve_new(const struct filter *filter, const struct profile *profile);
void sieve_free(struct sieve *sieve);

static inline bool sieve_passes(const struct sieve *sieve, const struct event *event)
{
    return !sieve->threads[event->thread] && !sieve->labels[event->labels] &&
           !(sieve->stacks && sieve->stacks[event->stack]);
}

#endif
