#include "profile/copy.h"

#include "base/containers.h"

struct copier copier_clear(struct profile *profile)
{
    struct profile *old = profile_new();
    struct profile empty = *old;
    *old = *profile;
    *profile = empty;
    profile->complete = old->complete;
    profile->epoch = old->epoch + 1;
    return (struct copier){old, profile, xcalloc(arrlenu(old->stacks), sizeof(stack_id)),
                           xcalloc(arrlenu(old->frames), sizeof(frame_id)), NULL};
}

void copier_end(struct copier *copier)
{
    profile_free(copier->from);
    free(copier->stacks);
    free(copier->frames);
    arrfree(copier->path);
}

static string_id copy_string(const struct copier *copier, string_id string)
{
    return profile_string(copier->to, copier->from->strings[string]);
}

static module_id copy_module(const struct copier *copier, module_id id)
{
    struct module module = copier->from->modules[id];
    module.path = copy_string(copier, module.path);
    module.build_id = copy_string(copier, module.build_id);
    return id ? profile_module(copier->to, module) : 0;
}

static source_id copy_source(const struct copier *copier, source_id id)
{
    struct source source = copier->from->sources[id];
    source.path = copy_string(copier, source.path);
    source.text = copy_string(copier, source.text);
    return id ? profile_source(copier->to, source) : 0;
}

static function_id copy_function(const struct copier *copier, function_id id)
{
    struct function function = copier->from->functions[id];
    function.name = copy_string(copier, function.name);
    function.file = copy_string(copier, function.file);
    function.module = copy_module(copier, function.module);
    function.source = copy_source(copier, function.source);
    return id ? profile_function(copier->to, function) : 0;
}

static place_id copy_place(struct copier *copier, place_id id)
{
    size_t base = arrlenu(copier->path);
    for (; id; id = copier->from->places[id].caller)
        arrput(copier->path, id);
    while (arrlenu(copier->path) > base) {
        struct place place = copier->from->places[arrpop(copier->path)];
        place.function = copy_function(copier, place.function);
        place.file = copy_string(copier, place.file);
        place.text = copy_string(copier, place.text);
        place.caller = id;
        id = profile_place(copier->to, place);
    }
    return id;
}

static frame_id copy_frame(struct copier *copier, frame_id id)
{
    if (copier->frames[id])
        return copier->frames[id];
    struct frame frame = copier->from->frames[id];
    place_id place = copy_place(copier, frame.place);
    if (!frame.module)
        return copier->frames[id] = profile_place_frame(copier->to, place);
    copier->frames[id] =
        profile_native_frame(copier->to, copy_module(copier, frame.module), frame.offset);
    profile_name_frame(copier->to, copier->frames[id], place);
    return copier->frames[id];
}

stack_id copier_stack(struct copier *copier, stack_id stack)
{
    for (; stack && !copier->stacks[stack]; stack = copier->from->stacks[stack].parent)
        arrput(copier->path, stack);
    stack_id copy = copier->stacks[stack];
    while (arrlenu(copier->path)) {
        stack = arrpop(copier->path);
        frame_id frame = copy_frame(copier, copier->from->stacks[stack].frame);
        copy = copier->stacks[stack] = profile_stack(copier->to, copy, frame);
    }
    return copy;
}

label_id copier_labels(struct copier *copier, label_id labels)
{
    for (; labels; labels = copier->from->labels[labels].parent)
        arrput(copier->path, labels);
    while (arrlenu(copier->path)) {
        struct label label = copier->from->labels[arrpop(copier->path)];
        labels = profile_label(copier->to, (struct label){labels, copy_string(copier, label.key),
                                                          copy_string(copier, label.value)});
    }
    return labels;
}

thread_id copier_thread(struct copier *copier, thread_id thread, process_id process)
{
    struct thread entry = copier->from->threads[thread];
    entry.process = process;
    entry.name = copy_string(copier, entry.name);
    entry.changed = true;
    thread = profile_thread(copier->to, process, entry.serial);
    copier->to->threads[thread] = entry;
    return thread;
}
