#include "profile/profile.h"

#include "base/index.h"
#include "base/text.h"

struct profile_index {
    struct index strings, modules, sources, functions, places, place_frames, native_frames, stacks,
        labels, processes, threads, notes;
    stack_id stacks_indexed;
    char **notes_seen; /* the table of `notes`, with an entry 0 */
};

#define START_TABLE(table) memset(arraddnptr(table, 1), 0, sizeof *(table))

static void start_tables(struct profile *profile)
{
    profile->index = xcalloc(1, sizeof *profile->index);
    arrput(profile->strings, xstrdup(""));
    START_TABLE(profile->modules);
    START_TABLE(profile->sources);
    START_TABLE(profile->functions);
    START_TABLE(profile->places);
    START_TABLE(profile->frames);
    START_TABLE(profile->stacks);
    START_TABLE(profile->labels);
    START_TABLE(profile->processes);
    START_TABLE(profile->threads);
    arrput(profile->index->notes_seen, NULL);
}

static void free_index(struct profile_index *index)
{
    struct index *all[] = {&index->strings,       &index->modules, &index->sources,
                           &index->functions,     &index->places,  &index->place_frames,
                           &index->native_frames, &index->stacks,  &index->labels,
                           &index->processes,     &index->threads, &index->notes};
    for (size_t i = 0; i < ARRAY_SIZE(all); i++)
        index_free(all[i]);
    arrfree(index->notes_seen);
    free(index);
}

static void free_tables(struct profile *profile)
{
    for (size_t i = 0; i < arrlenu(profile->strings); i++)
        free(profile->strings[i]);
    arrfree(profile->strings);
    arrfree(profile->modules);
    arrfree(profile->sources);
    arrfree(profile->functions);
    arrfree(profile->places);
    arrfree(profile->frames);
    arrfree(profile->stacks);
    arrfree(profile->labels);
    arrfree(profile->processes);
    arrfree(profile->threads);
    arrfree(profile->events);
    arrfree(profile->notes);
    arrfree(profile->named);
    free_index(profile->index);
}

struct profile *profile_new(void)
{
    struct profile *profile = xcalloc(1, sizeof *profile);
    start_tables(profile);
    profile->complete = true;
    return profile;
}

void profile_free(struct profile *profile)
{
    if (profile)
        free_tables(profile);
    free(profile);
}

void profile_clear(struct profile *profile)
{
    free_tables(profile);
    start_tables(profile);
    profile->epoch++;
}

string_id profile_string(struct profile *profile, const char *text)
{
    if (!text || !*text)
        return 0;
    string_id next = arrlenu(profile->strings);
    string_id id = index_find_string(&profile->index->strings, profile->strings, text, next);
    if (id == next)
        arrput(profile->strings, xstrdup(text));
    return id;
}

module_id profile_module(struct profile *profile, struct module module)
{
    return INDEX_INTERN(&profile->index->modules, profile->modules, module, sizeof module);
}

source_id profile_source(struct profile *profile, struct source source)
{
    return INDEX_INTERN(&profile->index->sources, profile->sources, source, sizeof source);
}

function_id profile_function(struct profile *profile, struct function function)
{
    return INDEX_INTERN(&profile->index->functions, profile->functions, function, sizeof function);
}

place_id profile_place(struct profile *profile, struct place place)
{
    return INDEX_INTERN(&profile->index->places, profile->places, place, sizeof place);
}

frame_id profile_place_frame(struct profile *profile, place_id place)
{
    struct frame frame = {.place = place};
    return INDEX_INTERN(&profile->index->place_frames, profile->frames, frame, sizeof frame);
}

frame_id profile_native_frame(struct profile *profile, module_id module, uint64_t offset)
{
    struct frame frame = {.offset = offset, .module = module};
    return INDEX_INTERN(&profile->index->native_frames, profile->frames, frame,
                        offsetof(struct frame, place));
}

frame_id profile_marker(struct profile *profile, const char *name)
{
    struct function function = {.kind = FUNCTION_MARKER, .name = profile_string(profile, name)};
    struct place place = {.function = profile_function(profile, function)};
    return profile_place_frame(profile, profile_place(profile, place));
}

stack_id profile_stack(struct profile *profile, stack_id parent, frame_id frame)
{
    struct profile_index *index = profile->index;
    struct stack stack = {parent, frame};
    for (stack_id id = index->stacks_indexed + 1; id < arrlenu(profile->stacks); id++)
        index_find(&index->stacks, profile->stacks, sizeof stack, &profile->stacks[id],
                   sizeof stack, id);
    stack_id id = INDEX_INTERN(&index->stacks, profile->stacks, stack, sizeof stack);
    index->stacks_indexed = arrlenu(profile->stacks) - 1;
    return id;
}

label_id profile_label(struct profile *profile, struct label label)
{
    return INDEX_INTERN(&profile->index->labels, profile->labels, label, sizeof label);
}

process_id profile_process(struct profile *profile, uint64_t key)
{
    struct process process = {.key = key, .rank = -1, .changed = true};
    return INDEX_INTERN(&profile->index->processes, profile->processes, process, sizeof key);
}

thread_id profile_thread(struct profile *profile, process_id process, uint32_t serial)
{
    struct thread thread = {.process = process, .serial = serial, .changed = true};
    return INDEX_INTERN(&profile->index->threads, profile->threads, thread,
                        offsetof(struct thread, tid));
}

void profile_note(struct profile *profile, const char *text)
{
    struct profile_index *index = profile->index;
    string_id note = profile_string(profile, text);
    uint32_t next = arrlenu(index->notes_seen);
    if (note && index_find_string(&index->notes, index->notes_seen, text, next) == next) {
        arrput(index->notes_seen, profile->strings[note]);
        arrput(profile->notes, note);
    }
}

label_id profile_label_find(const struct profile *profile, label_id labels, const char *key)
{
    while (labels && strcmp(profile->strings[profile->labels[labels].key], key) != 0)
        labels = profile->labels[labels].parent;
    return labels;
}

const char *profile_label_value(const struct profile *profile, label_id labels, const char *key)
{
    label_id found = profile_label_find(profile, labels, key);
    return found ? profile->strings[profile->labels[found].value] : NULL;
}

bool profile_label_is_unnamed_task(const struct profile *profile, label_id label)
{
    return label && strcmp(profile->strings[profile->labels[label].key], LABEL_TASK) == 0 &&
           text_starts_with(profile->strings[profile->labels[label].value], "Task-");
}

void profile_name_frame(struct profile *profile, frame_id frame, place_id place)
{
    if (profile->frames[frame].place == place)
        return;
    profile->frames[frame].place = place;
    arrput(profile->named, frame);
}
