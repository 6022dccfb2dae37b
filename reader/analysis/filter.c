#include "analysis/filter.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#include "analysis/names.h"
#include "base/containers.h"
#include "base/text.h"

static bool is_number(const char *text, int32_t number)
{
    char digits[16];
    snprintf(digits, sizeof digits, "%" PRId32, number);
    return strcmp(text, digits) == 0;
}

static bool matches_glob(const char *glob, const char *text)
{
    return strcmp(glob, text) == 0 || fnmatch(glob, text, 0) == 0;
}

static bool process_is(const char *wanted, const struct profile *profile,
                       const struct process *process)
{
    if (text_starts_with(wanted, "rank:"))
        return is_number(wanted + strlen("rank:"), process->rank);
    if (text_starts_with(wanted, "host:"))
        return matches_glob(wanted + strlen("host:"), profile->strings[process->host]);
    if (!wanted[strspn(wanted, "0123456789")])
        return is_number(wanted, process->pid);
    return strstr(profile->strings[process->command], wanted);
}

bool filter_passes_process(const struct filter *filter, const struct profile *profile,
                           process_id process)
{
    for (size_t i = 0; i < arrlenu(filter->processes); i++)
        if (process_is(filter->processes[i], profile, &profile->processes[process]))
            return true;
    return !arrlen(filter->processes);
}

static bool passes_thread(const struct filter *filter, const struct profile *profile, thread_id id)
{
    const struct thread *thread = &profile->threads[id];
    bool passes = !arrlen(filter->threads);
    for (size_t i = 0; i < arrlenu(filter->threads); i++)
        passes |= is_number(filter->threads[i], thread->tid) ||
                  matches_glob(filter->threads[i], profile->strings[thread->name]);
    return passes && filter_passes_process(filter, profile, thread->process);
}

bool filter_is_empty(const struct filter *filter)
{
    return !filter->threads && !filter->processes && !filter->labels && !filter->matches &&
           !filter->excludes && !filter->since_ns && !filter->until_ns;
}

static bool passes_labels(const struct filter *filter, const struct profile *profile,
                          label_id labels)
{
    for (size_t i = 0; i < arrlenu(filter->labels); i++) {
        const char *wanted = filter->labels[i];
        const char *equals = strchrnul(wanted, '=');
        char *key = xstrndup(wanted, equals - wanted);
        const char *value = profile_label_value(profile, labels, key);
        free(key);
        if (!value || (*equals && !matches_glob(equals + 1, value)))
            return false;
    }
    return true;
}

static bool found_in(const regex_t *pattern, const char *text)
{
    return *text && regexec(pattern, text, 0, NULL, 0) == 0;
}

static bool place_matches(const regex_t *pattern, const struct profile *profile,
                          const struct place *place)
{
    const struct function *function = &profile->functions[place->function];
    const char *name = profile->strings[function->name];
    const char *file = profile->strings[place->file ? place->file : function->file];
    char *short_name = names_shorten(name);
    char *line = xasprintf("%s:%" PRIu32, file, place->line);
    bool found = found_in(pattern, name) || found_in(pattern, short_name) ||
                 found_in(pattern, file) || (*file && found_in(pattern, line));
    free(short_name);
    free(line);
    return found;
}

/* For each stack, whether the pattern is found in it. To be freed. */
static bool *search_stacks(const regex_t *pattern, const struct profile *profile)
{
    bool *in_place = xcalloc(arrlenu(profile->places), sizeof *in_place);
    for (size_t i = 1; i < arrlenu(profile->places); i++)
        in_place[i] = in_place[profile->places[i].caller] ||
                      place_matches(pattern, profile, &profile->places[i]);
    bool *in_module = xcalloc(arrlenu(profile->modules), sizeof *in_module);
    for (size_t i = 1; i < arrlenu(profile->modules); i++)
        in_module[i] = found_in(pattern, lbasename(profile->strings[profile->modules[i].path]));
    bool *in_stack = xcalloc(arrlenu(profile->stacks), sizeof *in_stack);
    for (size_t i = 1; i < arrlenu(profile->stacks); i++) {
        const struct frame *frame = &profile->frames[profile->stacks[i].frame];
        in_stack[i] = in_stack[profile->stacks[i].parent] || in_place[frame->place] ||
                      in_module[frame->module];
    }
    free(in_place);
    free(in_module);
    return in_stack;
}

static void refuse_stacks(bool *refused, const regex_t *patterns, bool if_found,
                          const struct profile *profile)
{
    for (size_t i = 0; i < arrlenu(patterns); i++) {
        bool *found = search_stacks(&patterns[i], profile);
        for (size_t stack = 0; stack < arrlenu(profile->stacks); stack++)
            refused[stack] |= found[stack] == if_found;
        free(found);
    }
}

struct sieve sieve_new(const struct filter *filter, const struct profile *profile)
{
    struct sieve sieve = {
        .threads = xcalloc(arrlenu(profile->threads), sizeof(bool)),
        .labels = xcalloc(arrlenu(profile->labels), sizeof(bool)),
    };
    for (size_t i = 0; i < arrlenu(profile->threads); i++)
        sieve.threads[i] = !passes_thread(filter, profile, i);
    for (size_t i = 0; i < arrlenu(profile->labels); i++)
        sieve.labels[i] = !passes_labels(filter, profile, i);
    if (filter->matches || filter->excludes) {
        sieve.stacks = xcalloc(arrlenu(profile->stacks), sizeof(bool));
        refuse_stacks(sieve.stacks, filter->matches, false, profile);
        refuse_stacks(sieve.stacks, filter->excludes, true, profile);
    }
    return sieve;
}

void sieve_free(struct sieve *sieve)
{
    free(sieve->threads);
    free(sieve->labels);
    free(sieve->stacks);
}
