#include "analysis/callees.h"

#include "analysis/pools.h"
#include "base/index.h"

/* How much a callee tells the user, least first. */
enum interest {
    INTEREST_NONE,
    INTEREST_PYTHON,
    INTEREST_BUILTIN,
    INTEREST_UNNAMED,
    INTEREST_NATIVE,
    INTEREST_IMPORTING,
    INTEREST_IMPORTED,
};

/* A function beneath a line. */
struct call {
    uint32_t line, function;
    int64_t value;
    double depths; /* weighted by value */
};

struct search {
    const struct analysis *analysis;
    struct line_costs *costs;
    int64_t smallest;
    uint32_t *stands_for; /* by display function: the one that it counts as, or 0 */
    int64_t *kept;        /* by node: its total, less what is charged to other lines beneath it */
    bool *starts;         /* by node: it is the line that it is charged to */
    struct call *calls;
    struct index index;
};

static bool is_import(const struct display_function *function)
{
    return function->kind == FUNCTION_PYTHON && strcmp(function->name, "<module>") == 0;
}

static enum interest interest_of(const struct display_function *function)
{
    if (function->kind == FUNCTION_PYTHON)
        return is_import(function) ? INTEREST_IMPORTED : INTEREST_PYTHON;
    if (function->kind == FUNCTION_MARKER && strcmp(function->name, MARKER_IMPORT) == 0)
        return INTEREST_IMPORTING;
    if (function->kernel || (function->unnamed && function->interpreter))
        return INTEREST_NONE;
    if (function->kind == FUNCTION_MARKER)
        return strcmp(function->name, MARKER_POOL) == 0 ? INTEREST_NONE : INTEREST_PYTHON;
    if (function->interpreter)
        return INTEREST_BUILTIN;
    return function->unnamed ? INTEREST_UNNAMED : INTEREST_NATIVE;
}

uint32_t *callees_stand_ins(const struct display *display)
{
    size_t count = arrlenu(display->functions);
    uint32_t *stands_for = xcalloc(count, sizeof *stands_for);
    char **modules = xcalloc(count, sizeof *modules);
    struct index index = {0};
    for (size_t i = 1; i < count; i++) {
        enum interest interest = interest_of(&display->functions[i]);
        modules[i] = (char *)display->functions[i].module;
        if (interest == INTEREST_UNNAMED || interest == INTEREST_IMPORTED)
            stands_for[i] = index_find_string(&index, modules, modules[i], i);
        else if (interest != INTEREST_NONE)
            stands_for[i] = i;
    }
    index_free(&index);
    free(modules);
    return stands_for;
}

static void sum_kept(struct search *search)
{
    const struct display *display = search->analysis->display;
    search->kept = xcalloc(arrlenu(display->nodes), sizeof *search->kept);
    search->starts = xcalloc(arrlenu(display->nodes), sizeof *search->starts);
    for (size_t i = arrlenu(display->nodes) - 1; i > 0; i--) {
        const struct display_line *own = display_line_at(display, i);
        const struct display_line *charged = &display->lines[search->costs->charged[i]];
        search->starts[i] = own->line == charged->line && own->file == charged->file;
        search->kept[i] += search->analysis->costs.nodes[i].self;
        if (!search->starts[i])
            search->kept[display->nodes[i].parent] += search->kept[i];
    }
}

static void add_call(struct search *search, uint32_t node, uint32_t function, size_t depth)
{
    struct call call = {.line = search->costs->charged[node], .function = function};
    if (search->costs->lines[call.line].self < search->smallest)
        return;
    uint32_t id = INDEX_INTERN(&search->index, search->calls, call, offsetof(struct call, value));
    search->calls[id].value += search->kept[node];
    search->calls[id].depths += (double)search->kept[node] * (double)depth;
}

/* A recursive callee counts once for each call from the line: `counted` holds, by function, the
 * depth of the line under which it is already on the path. */
static void sum_calls(struct search *search)
{
    const struct display *display = search->analysis->display;
    uint32_t *counted = xcalloc(arrlenu(display->functions), sizeof *counted);
    struct saved {
        uint32_t line_depth, counted;
    } *path = NULL;
    uint32_t line_depth = 1;
    arrput(path, (struct saved){0});
    for (struct walk walk = {0}; analysis_walk(search->analysis, &walk);) {
        uint32_t function = search->stands_for[display_line_at(display, walk.node)->function];
        if (walk.leaving) {
            struct saved saved = arrpop(path);
            line_depth = saved.line_depth;
            counted[function] = saved.counted;
            continue;
        }
        arrput(path, ((struct saved){line_depth, counted[function]}));
        if (search->starts[walk.node]) {
            line_depth = arrlenu(path);
        } else if (function && counted[function] != line_depth && search->kept[walk.node]) {
            counted[function] = line_depth;
            add_call(search, walk.node, function, arrlenu(path) - line_depth);
        }
    }
    arrfree(path);
    free(counted);
}

/* Among callees that hold half of the line, the deepest is where the work is done. But the inner
 * parts of a builtin, or of an import, mean less to the user than the one that was called. */
static bool explains_better(const struct search *search, const struct call *call,
                            const struct call *best)
{
    int64_t whole = search->costs->lines[call->line].self;
    if (call->value * 2 < whole || best->value * 2 < whole)
        return call->value > best->value;
    const struct display_function *functions = search->analysis->display->functions;
    enum interest own = interest_of(&functions[call->function]);
    enum interest other = interest_of(&functions[best->function]);
    if (own != other && (own > INTEREST_BUILTIN || other > INTEREST_BUILTIN))
        return own > other;
    bool deeper = call->depths / (double)call->value > best->depths / (double)best->value;
    bool outermost = own == other && (own == INTEREST_BUILTIN || own == INTEREST_IMPORTED);
    return deeper != outermost;
}

void callees_find(const struct analysis *analysis, struct line_costs *costs, int64_t smallest)
{
    struct search search = {.analysis = analysis,
                            .costs = costs,
                            .smallest = smallest,
                            .stands_for = callees_stand_ins(analysis->display)};
    arrput(search.calls, (struct call){0});
    sum_kept(&search);
    sum_calls(&search);
    uint32_t *best = xcalloc(arrlenu(analysis->display->lines), sizeof *best);
    for (size_t i = 1; i < arrlenu(search.calls); i++) {
        const struct call *call = &search.calls[i];
        if (explains_better(&search, call, &search.calls[best[call->line]])) {
            best[call->line] = i;
            costs->lines[call->line].callee = call->function;
            costs->lines[call->line].callee_value = call->value;
        }
    }
    free(best);
    free(search.stands_for);
    free(search.kept);
    free(search.starts);
    arrfree(search.calls);
    index_free(&search.index);
}

bool callees_is_incidental(const struct display_function *callee, int64_t value, int64_t whole)
{
    return callee->interpreter && value * 2 < whole;
}

char *callees_phrase(const struct display_function *callee, bool with_module)
{
    if (interest_of(callee) == INTEREST_IMPORTED)
        return xasprintf("importing %s", callee->module);
    if (interest_of(callee) == INTEREST_IMPORTING)
        return xstrdup("importing");
    if (strcmp(callee->name, MARKER_INTERPRETER) == 0)
        return xstrdup("in the interpreter");
    if (callee->unnamed)
        return xasprintf("in unnamed code of %s", callee->short_module);
    if (with_module && *callee->module)
        return xasprintf("in %s (%s)", callee->name, callee->short_module);
    return xasprintf("in %s", callee->name);
}
