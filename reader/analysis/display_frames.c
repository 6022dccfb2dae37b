#include "analysis/display_frames.h"

#include <inttypes.h>

#include "analysis/names.h"
#include "analysis/quality.h"
#include "base/index.h"
#include "base/text.h"

enum {
    MAX_INLINED_CALLS = 256
};

/* Strings are compared by address: each is interned, by the profile or by `keep`. */
struct function_key {
    const char *name, *file, *module_path;
    uint32_t first_line, kind;
};

struct line_key {
    const char *file;
    uint64_t offset;
    uint32_t function, line;
};

/* What is worked out once for each of the profile's functions. */
struct known_function {
    uint32_t function, glue;
    enum role role;
    uint8_t traits;
};

struct display_frames {
    struct display *display;
    const struct profile *profile;
    const char *folder;
    bool ran_command; /* python -c, whose code is in "<string>" */
    char **strings;
    struct function_key *function_keys;
    struct line_key *line_keys;
    struct index string_index, function_index, line_index;
    struct known_function *known; /* by function_id */
    uint32_t *first_step;         /* by frame_id; 0 until it is expanded */
    struct step *steps;
    uint32_t *kernel_lines; /* by the display function that enters the kernel */
};

/* Takes over `text`. */
static const char *keep(struct display_frames *frames, char *text)
{
    uint32_t next = arrlenu(frames->strings);
    uint32_t id = index_find_string(&frames->string_index, frames->strings, text, next);
    if (id == next)
        arrput(frames->strings, text);
    else
        free(text);
    return frames->strings[id];
}

static uint32_t add_function(struct display_frames *frames, struct display_function function)
{
    const struct profile *profile = frames->profile;
    struct function_key key = {function.name, function.file,
                               profile->strings[profile->modules[function.source_module].path],
                               function.first_line, function.kind};
    uint32_t id = INDEX_INTERN(&frames->function_index, frames->function_keys, key, sizeof key);
    if (id == arrlenu(frames->display->functions)) {
        function.short_file = names_short_path(function.file, frames->folder);
        function.short_module = function.kind == FUNCTION_NATIVE
                                    ? keep(frames, names_short_module(function.module))
                                    : function.module;
        arrput(frames->display->functions, function);
    }
    return id;
}

static uint32_t add_line(struct display_frames *frames, struct display_line line)
{
    struct line_key key = {line.file, line.offset, line.function, line.line};
    uint32_t id = INDEX_INTERN(&frames->line_index, frames->line_keys, key, sizeof key);
    if (id == arrlenu(frames->display->lines)) {
        const struct display_function *function = &frames->display->functions[line.function];
        line.short_file = line.file == function->file ? function->short_file
                                                      : names_short_path(line.file, frames->folder);
        arrput(frames->display->lines, line);
    }
    return id;
}

/* Takes over `name`. */
static uint32_t add_marker(struct display_frames *frames, char *name, bool kernel)
{
    const char *none = frames->profile->strings[0];
    struct display_function marker = {.name = keep(frames, name),
                                      .file = none,
                                      .module = kernel ? MARKER_KERNEL : none,
                                      .kind = FUNCTION_MARKER,
                                      .kernel = kernel};
    struct display_line line = {
        .function = add_function(frames, marker), .file = none, .text = none};
    return add_line(frames, line);
}

uint32_t display_frames_marker(struct display_frames *frames, const char *name)
{
    return add_marker(frames, xstrdup(name), false);
}

uint32_t display_frames_kernel(struct display_frames *frames, uint32_t caller)
{
    while (arrlenu(frames->kernel_lines) <= caller)
        arrput(frames->kernel_lines, 0);
    if (!frames->kernel_lines[caller]) {
        const char *name = frames->display->functions[caller].name;
        frames->kernel_lines[caller] =
            add_marker(frames, concat(MARKER_KERNEL, caller ? " from " : "", name, NULL), true);
    }
    return frames->kernel_lines[caller];
}

static bool is_own(const struct display_frames *frames, const char *file)
{
    const char **own = frames->display->options.own;
    for (size_t i = 0; i < arrlenu(own); i++)
        if (strstr(file, own[i]))
            return true;
    if (strcmp(file, "<string>") == 0)
        return frames->ran_command;
    if (*file == '<')
        return text_starts_with(file, "<stdin") || strstr(file, "python-input-");
    return !names_in_library(file);
}

static const char *python_module(struct display_frames *frames, const char *file)
{
    if (text_starts_with(file, "<frozen ")) {
        file += strlen("<frozen ");
        return keep(frames, xstrndup(file, strcspn(file, ".>")));
    }
    const char *in_library = names_in_library(file);
    if (in_library)
        return keep(frames, xstrndup(in_library, strcspn(in_library, "/.")));
    return names_short_path(file, frames->folder);
}

static const char *module_name(const struct profile *profile, module_id module)
{
    const char *path = profile->strings[profile->modules[module].path];
    return *path ? lbasename(path) : "[unknown]";
}

/* `id` is 0 for an address that has no place; `function` then describes the address. */
static struct known_function learn_function(struct display_frames *frames, function_id id,
                                            const struct function *function, uint64_t offset)
{
    const struct profile *profile = frames->profile;
    bool native = function->kind == FUNCTION_NATIVE;
    const char *name = profile->strings[function->name];
    struct display_function shown = {
        .name = keep(frames, native ? names_shorten(name) : xstrdup(name)),
        .file = profile->strings[function->file],
        .module = native ? module_name(profile, function->module) : "",
        .first_line = function->first_line,
        .kind = function->kind,
        .source_function = id,
        .source_module = function->module,
        .unnamed = native && !*name,
    };
    struct role_frame described = {&profile->modules[function->module],
                                   shown.module,
                                   shown.kind,
                                   name,
                                   shown.name,
                                   shown.file};
    const char *glue = NULL;
    struct known_function known = {.role = role_find(&described, &glue)};
    if (known.role == ROLE_GLUE)
        known.glue = display_frames_marker(frames, glue);
    shown.interpreter = role_is_interpreter(known.role) && native;
    known.traits = role_traits(&described);
    if (shown.unnamed) {
        const char *module = frames->display->options.full_names
                                 ? shown.module
                                 : keep(frames, names_short_module(shown.module));
        shown.name = keep(frames, xasprintf("%s+0x%" PRIx64, module, offset));
        shown.first_line = 0;
    } else if (frames->display->options.full_names) {
        shown.name = keep(frames, xstrdup(name));
    }
    if (shown.kind == FUNCTION_PYTHON) {
        shown.module = python_module(frames, shown.file);
        shown.own = is_own(frames, shown.file);
    }
    known.function = add_function(frames, shown);
    return known;
}

static struct step make_step(struct display_frames *frames, const struct frame *frame, place_id id)
{
    const struct profile *profile = frames->profile;
    const struct place *place = &profile->places[id];
    struct known_function known = frames->known[place->function];
    if (!place->function) {
        known =
            learn_function(frames, 0, &(struct function){.module = frame->module}, frame->offset);
    } else if (!known.function) {
        /* A function without a name has its start where its first line would be. */
        const struct function *function = &profile->functions[place->function];
        known = learn_function(frames, place->function, function, function->first_line);
        frames->known[place->function] = known;
    }
    const struct display_function *function = &frames->display->functions[known.function];
    struct display_line line = {
        .offset = function->unnamed ? frame->offset : 0,
        .function = known.function,
        .line = place->line,
        .file = place->file ? profile->strings[place->file] : function->file,
        .text = profile->strings[place->text],
        .place = id,
    };
    return (struct step){.line = add_line(frames, line),
                         .glue = known.glue,
                         .role = known.role,
                         .traits = known.traits};
}

/* What is inlined into the interpreter's machinery is a part of it. The bytecode loop takes in
 * everything, since its Python frame comes only after it. */
static enum role inherit_role(enum role outer, enum role own)
{
    if (outer == ROLE_EVALUATION)
        return outer;
    bool machinery = outer == ROLE_PLUMBING || outer == ROLE_IMPORT || outer == ROLE_DISPATCH;
    return machinery && own == ROLE_BUILTIN ? outer : own;
}

static void expand(struct display_frames *frames, const struct frame *frame)
{
    place_id places[MAX_INLINED_CALLS] = {frame->place};
    size_t count = 1;
    for (; count < MAX_INLINED_CALLS && frames->profile->places[places[count - 1]].caller; count++)
        places[count] = frames->profile->places[places[count - 1]].caller;
    size_t first = arrlenu(frames->steps);
    while (count--) {
        struct step step = make_step(frames, frame, places[count]);
        if (arrlenu(frames->steps) > first)
            step.role = inherit_role(frames->steps[first].role, step.role);
        if (arrlenu(frames->steps) > first && arrlast(frames->steps).role == ROLE_GLUE &&
            step.traits & TRAIT_STANDARD) {
            step.role = ROLE_GLUE;
            step.glue = arrlast(frames->steps).glue;
        }
        step.last = count == 0;
        arrput(frames->steps, step);
    }
}

const struct step *display_frames_steps(struct display_frames *frames, frame_id frame)
{
    if (!frames->first_step[frame]) {
        frames->first_step[frame] = arrlenu(frames->steps);
        expand(frames, &frames->profile->frames[frame]);
    }
    return &frames->steps[frames->first_step[frame]];
}

struct display_frames *display_frames_new(struct display *display)
{
    const struct profile *profile = display->profile;
    const struct process *first = quality_first_process(profile);
    struct display_frames *frames = xcalloc(1, sizeof *frames);
    frames->display = display;
    frames->profile = profile;
    frames->folder = profile->strings[first->folder];
    frames->ran_command = strstr(profile->strings[first->command], " -c ");
    frames->known = xcalloc(arrlenu(profile->functions), sizeof *frames->known);
    frames->first_step = xcalloc(arrlenu(profile->frames), sizeof *frames->first_step);
    arrput(frames->strings, NULL);
    arrput(frames->function_keys, (struct function_key){0});
    arrput(frames->line_keys, (struct line_key){0});
    arrput(frames->steps, (struct step){0});
    struct display_function no_function = {.name = "",
                                           .file = "",
                                           .short_file = "",
                                           .module = "",
                                           .short_module = "",
                                           .kind = FUNCTION_MARKER};
    struct display_line no_line = {.file = "", .short_file = "", .text = ""};
    arrput(display->functions, no_function);
    arrput(display->lines, no_line);
    return frames;
}

void display_frames_free(struct display_frames *frames)
{
    for (size_t i = 0; i < arrlenu(frames->strings); i++)
        free(frames->strings[i]);
    arrfree(frames->strings);
    arrfree(frames->function_keys);
    arrfree(frames->line_keys);
    arrfree(frames->steps);
    arrfree(frames->kernel_lines);
    index_free(&frames->string_index);
    index_free(&frames->function_index);
    index_free(&frames->line_index);
    free(frames->known);
    free(frames->first_step);
    free(frames);
}
