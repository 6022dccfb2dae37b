#include "analysis/subject.h"

#include <ctype.h>

#include "analysis/names.h"
#include "base/index.h"
#include "base/text.h"

#define CANDIDATES_MAX 15

/* A file, or a function with all its copies: instances of a template, or inlined in many modules.
 */
struct choice {
    struct display_function function;
    const char *file, *short_file; /* of a whole file; else NULL */
    char *name;                    /* short, whatever the display's options */
    uint64_t *lines;               /* sampled in the function's own file */
    int64_t total;
};

struct choices {
    const struct profile *profile;
    struct choice *all;
    char **keys; /* that tell the entries of `all` apart */
    struct index index;
};

static struct choice *intern(struct choices *choices, char *key, struct choice choice)
{
    size_t count = arrlenu(choices->all);
    uint32_t id = index_find_string(&choices->index, choices->keys, key, count);
    if (id == count) {
        arrput(choices->keys, key);
        arrput(choices->all, choice);
    } else {
        free(key);
        free(choice.name);
    }
    return &choices->all[id];
}

/* Without template arguments, which a shell would need quoted. */
static char *plain_name(const char *name)
{
    static const char arguments[] = "<...>";
    char *plain = names_shorten(name);
    for (char *at = plain; (at = strstr(at, arguments));)
        memmove(at, at + strlen(arguments), strlen(at) - strlen(arguments) + 1);
    return plain;
}

static char *short_name(const struct profile *profile, function_id id)
{
    const struct function *function = &profile->functions[id];
    const char *name = profile->strings[function->name];
    return function->kind == FUNCTION_NATIVE ? plain_name(name) : xstrdup(name);
}

static uint32_t add_function(struct choices *choices, const struct display_function *function)
{
    const struct profile *profile = choices->profile;
    char *name = function->unnamed ? xstrdup(function->name)
                                   : short_name(profile, function->source_function);
    string_id module = *function->file ? 0 : profile->modules[function->source_module].path;
    char *key = xasprintf("%u %u %s %s", module, function->first_line, name, function->file);
    struct choice *choice = intern(choices, key, (struct choice){*function, .name = name});
    return (uint32_t)(choice - choices->all);
}

static void add_choices(struct choices *choices, const struct analysis *analysis, bool weighs)
{
    const struct display *display = analysis->display;
    uint32_t *ids = xcalloc(arrlenu(display->functions), sizeof *ids);
    for (size_t i = 1; i < arrlenu(display->functions); i++) {
        int64_t total = analysis->costs.functions[i].total;
        if (total && display->functions[i].kind != FUNCTION_MARKER) {
            ids[i] = add_function(choices, &display->functions[i]);
            choices->all[ids[i]].total += weighs ? total : 0;
        }
    }
    for (size_t i = 1; i < arrlenu(display->lines); i++) {
        const struct display_line *line = &display->lines[i];
        const struct display_function *function = &display->functions[line->function];
        if (!ids[line->function] || !*line->file)
            continue;
        if (line->file == function->file)
            arrput(choices->all[ids[line->function]].lines, line->line);
        struct choice *file =
            intern(choices, xasprintf("file %s", line->file),
                   (struct choice){*function, line->file, line->short_file, NULL, NULL, 0});
        int64_t total = weighs ? analysis->costs.functions[line->function].total : 0;
        file->total = total > file->total ? total : file->total;
    }
    free(ids);
}

static bool ends_after(const char *text, const char *end, const char *separators)
{
    size_t start = strlen(text) - strlen(end);
    return *end && text_ends_with(text, end) && (!start || strchr(separators, text[start - 1]));
}

/* One way to read the user's text. A part that is absent is NULL or 0. */
struct pattern {
    char *where, *real_path;
    uint64_t line;
    const char *name;
    char *plain_name;
};

enum fit {
    FIT_NOT,
    FIT_PARTLY,
    FIT_EXACTLY,
};

static enum fit fit_path(const char *path, const char *short_path, const struct pattern *pattern)
{
    if (strcmp(path, pattern->where) == 0 || strcmp(short_path, pattern->where) == 0 ||
        (pattern->real_path && strcmp(path, pattern->real_path) == 0))
        return FIT_EXACTLY;
    return ends_after(path, pattern->where, "/") ? FIT_PARTLY : FIT_NOT;
}

static enum fit fit_line(const struct choice *choice, const struct pattern *pattern)
{
    if (pattern->name)
        return choice->function.first_line == pattern->line ? FIT_EXACTLY : FIT_NOT;
    if (choice->function.first_line == pattern->line)
        return FIT_EXACTLY;
    for (size_t i = 0; i < arrlenu(choice->lines); i++)
        if (choice->lines[i] == pattern->line)
            return FIT_PARTLY;
    return FIT_NOT;
}

static enum fit fit_name(const struct profile *profile, const struct choice *choice,
                         const struct pattern *pattern)
{
    const char *name = pattern->name;
    const char *full = profile->strings[profile->functions[choice->function.source_function].name];
    if (strcmp(choice->name, name) == 0 || strcmp(full, name) == 0)
        return FIT_EXACTLY;
    return ends_after(choice->name, name, ".:") ||
                   ends_after(choice->name, pattern->plain_name, ".:")
               ? FIT_PARTLY
               : FIT_NOT;
}

static enum fit least(enum fit a, enum fit b)
{
    return a < b ? a : b;
}

static enum fit fit(const struct profile *profile, const struct choice *choice,
                    const struct pattern *pattern)
{
    const struct display_function *function = &choice->function;
    if (!pattern->name && !pattern->line)
        return choice->file ? fit_path(choice->file, choice->short_file, pattern) : FIT_NOT;
    if (choice->file)
        return FIT_NOT;
    enum fit result = FIT_EXACTLY;
    if (pattern->where && strcmp(function->module, pattern->where) != 0 &&
        strcmp(profile->strings[profile->modules[function->source_module].path], pattern->where) !=
            0)
        result = fit_path(function->file, function->short_file, pattern);
    if (pattern->line)
        result = least(result, fit_line(choice, pattern));
    return pattern->name ? least(result, fit_name(profile, choice, pattern)) : result;
}

/* Paths and names both may hold colons, so each colon is tried as the divider. */
static struct pattern *read_patterns(const char *text)
{
    struct pattern *patterns = NULL;
    arrput(patterns, (struct pattern){.name = text});
    arrput(patterns, (struct pattern){.where = xstrdup(text)});
    for (const char *colon = text; (colon = strchr(colon, ':')); colon++) {
        struct pattern pattern = {.where = xstrndup(text, colon - text), .name = colon + 1};
        char *end = NULL;
        uint64_t line = isdigit((unsigned char)colon[1]) ? strtoull(colon + 1, &end, 10) : 0;
        if (line && (!*end || *end == ':')) {
            pattern.line = line;
            pattern.name = *end ? end + 1 : NULL;
        }
        arrput(patterns, pattern);
    }
    for (struct pattern *pattern = patterns; pattern <= &arrlast(patterns); pattern++) {
        pattern->real_path = pattern->where ? realpath(pattern->where, NULL) : NULL;
        pattern->plain_name = pattern->name ? plain_name(pattern->name) : NULL;
    }
    return patterns;
}

/* The choices that fit `text` best, as an stb_ds array. */
static const struct choice **match(const struct choices *choices, const char *text)
{
    struct pattern *patterns = read_patterns(text);
    const struct choice **matches = NULL;
    enum fit best = FIT_PARTLY;
    for (size_t i = 1; i < arrlenu(choices->all); i++) {
        enum fit own = FIT_NOT;
        for (size_t p = 0; p < arrlenu(patterns); p++) {
            enum fit result = fit(choices->profile, &choices->all[i], &patterns[p]);
            own = result > own ? result : own;
        }
        if (own > best)
            arrfree(matches);
        if (own >= best) {
            best = own;
            arrput(matches, &choices->all[i]);
        }
    }
    for (size_t p = 0; p < arrlenu(patterns); p++) {
        free(patterns[p].where);
        free(patterns[p].real_path);
        free(patterns[p].plain_name);
    }
    arrfree(patterns);
    return matches;
}

/* Those whose name holds `text`; without any, the user's own functions; without any, all. */
static const struct choice **suggest(const struct choices *choices, const char *text)
{
    const struct choice **likely = NULL;
    for (int pass = 0; pass < 3 && !likely; pass++) {
        for (size_t i = 1; i < arrlenu(choices->all); i++) {
            const struct choice *choice = &choices->all[i];
            if (pass == 0
                    ? strcasestr(choice->file ? choice->short_file : choice->name, text) != NULL
                    : !choice->file && (pass == 2 || choice->function.own))
                arrput(likely, choice);
        }
    }
    return likely;
}

static char *spell_at_length(const struct profile *profile, const struct choice *choice, int length)
{
    const struct display_function *function = &choice->function;
    const char *module = profile->strings[profile->modules[function->source_module].path];
    if (choice->file)
        return xstrdup(length ? choice->file : choice->short_file);
    if (function->unnamed && !length)
        return xstrdup(choice->name);
    if (!*function->file)
        return concat(length ? module : function->module, ":", choice->name, NULL);
    const char *where = length < 2 ? function->short_file : function->file;
    return length && function->first_line
               ? xasprintf("%s:%u:%s", where, function->first_line, choice->name)
               : concat(where, ":", choice->name, NULL);
}

static char *spell(const struct choices *choices, const struct choice *choice)
{
    for (int length = 0;; length++) {
        char *spelling = spell_at_length(choices->profile, choice, length);
        const struct choice **matches = match(choices, spelling);
        bool is_enough = arrlenu(matches) == 1 || length == 2;
        arrfree(matches);
        if (is_enough)
            return spelling;
        free(spelling);
    }
}

static int compare_totals(const void *left, const void *right)
{
    const struct choice *a = *(const struct choice *const *)left;
    const struct choice *b = *(const struct choice *const *)right;
    if (a->total != b->total)
        return a->total > b->total ? -1 : 1;
    return a < b ? -1 : 1;
}

static struct subject make_subject(const struct profile *profile, const struct choice *choice)
{
    struct subject subject = {.function = choice->function, .file = choice->file};
    const struct function *model = &profile->functions[choice->function.source_function];
    subject.members = xcalloc(arrlenu(profile->functions), sizeof *subject.members);
    for (function_id id = 1; !choice->file && id < arrlenu(profile->functions); id++) {
        const struct function *other = &profile->functions[id];
        if (other->file != model->file || other->first_line != model->first_line ||
            (!model->file &&
             profile->modules[other->module].path != profile->modules[model->module].path))
            continue;
        char *name = short_name(profile, id);
        subject.members[id] = other->name == model->name || strcmp(name, choice->name) == 0;
        free(name);
    }
    return subject;
}

enum subject_result subject_find(struct analysis *const *analyses, const char *text,
                                 struct subject *subject, struct candidate **candidates)
{
    struct choices choices = {.profile = analyses[0]->profile};
    arrput(choices.all, (struct choice){0});
    arrput(choices.keys, NULL);
    for (size_t i = 0; i < arrlenu(analyses); i++)
        add_choices(&choices, analyses[i], i == 0);

    const struct choice **matches = match(&choices, text);
    enum subject_result result = matches ? SUBJECT_AMBIGUOUS : SUBJECT_UNKNOWN;
    if (arrlenu(matches) == 1) {
        *subject = make_subject(choices.profile, matches[0]);
        result = SUBJECT_FOUND;
    } else if (matches || (matches = suggest(&choices, text))) {
        qsort(matches, arrlenu(matches), sizeof *matches, compare_totals);
        for (size_t i = 0; i < arrlenu(matches) && i < CANDIDATES_MAX; i++)
            arrput(*candidates,
                   ((struct candidate){spell(&choices, matches[i]), matches[i]->total}));
    }
    arrfree(matches);
    for (size_t i = 0; i < arrlenu(choices.all); i++) {
        free(choices.keys[i]);
        free(choices.all[i].name);
        arrfree(choices.all[i].lines);
    }
    arrfree(choices.keys);
    arrfree(choices.all);
    index_free(&choices.index);
    return result;
}

void subject_free(struct subject *subject)
{
    free(subject->members);
}

void candidates_free(struct candidate *candidates)
{
    for (size_t i = 0; i < arrlenu(candidates); i++)
        free(candidates[i].spelling);
    arrfree(candidates);
}

bool subject_has_place(const struct subject *subject, const struct profile *profile, place_id id)
{
    const struct place *place = &profile->places[id];
    if (!subject->file)
        return subject->members[place->function];
    string_id file = place->file ? place->file : profile->functions[place->function].file;
    return profile->strings[file] == subject->file;
}
