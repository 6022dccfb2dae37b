/* Builds the tree. Whether a frame is shown can depend on what it calls, which is not yet known
 * when the frame is reached, so each stack is mapped to two nodes. */
#include "analysis/display.h"

#include <inttypes.h>

#include "analysis/display_frames.h"
#include "base/index.h"
#include "base/text.h"

struct position {
    uint32_t node;        /* shown if the stack ends here or in the interpreter's or libc's code */
    uint32_t anchor : 29; /* that a Python or extension function is attached to */
    uint32_t entered : 1; /* the interpreter has been called */
    uint32_t in_glue : 1;
    uint32_t mapped : 1;
};

/* Most nodes have one child, which is then found without hashing. */
struct display_private {
    struct display_frames *frames;
    struct position *positions; /* by stack_id */
    uint32_t *first_child;      /* by node */
    struct index other_children;
    uint32_t *path; /* scratch */
    uint32_t import_line, loader_line, interpreter_line;
    struct graft *grafts;
    struct index graft_index;
};

struct graft {
    uint32_t root, node;
    uint32_t grafted;
};

static enum domain domain_of(enum role role, enum domain caller)
{
    switch (role) {
    case ROLE_KERNEL:
        return DOMAIN_KERNEL;
    case ROLE_WORK:
    case ROLE_GLUE:
    case ROLE_INVOKER:
        return DOMAIN_NATIVE;
    case ROLE_PYTHON:
    case ROLE_IMPORT:
    case ROLE_LOADER:
    case ROLE_EVALUATION:
        return DOMAIN_INTERPRETER;
    default:
        return caller;
    }
}

static uint32_t child_in(struct display *display, uint32_t parent, uint32_t line,
                         enum domain domain)
{
    struct display_private *private = display->private;
    struct display_node node = {parent, line};
    uint32_t next = arrlenu(display->nodes);
    uint32_t id = private->first_child[parent];
    if (!id)
        id = private->first_child[parent] = next;
    else if (display->nodes[id].line != line)
        id = index_find(&private->other_children, display->nodes, sizeof node, &node, sizeof node,
                        next);
    if (id == next) {
        arrput(display->nodes, node);
        arrput(display->domains, domain);
        arrput(private->first_child, 0);
    }
    return id;
}

static uint32_t child(struct display *display, uint32_t parent, uint32_t line, enum role role)
{
    return child_in(display, parent, line, domain_of(role, display->domains[parent]));
}

static void settle(struct position *at, uint32_t node)
{
    at->node = at->anchor = node;
    at->in_glue = false;
}

static void extend_both(struct display *display, struct position *at, const struct step *step)
{
    bool same = at->node == at->anchor;
    at->node = child(display, at->node, step->line, step->role);
    at->anchor = same ? at->node : child(display, at->anchor, step->line, step->role);
    at->in_glue = false;
}

static void extend_leaf(struct display *display, struct position *at, const struct step *step)
{
    at->node = child(display, at->node, step->line, step->role);
    at->in_glue = false;
}

static void enter_work(struct display *display, struct position *at, const struct step *step)
{
    settle(at, child(display, at->anchor, step->line, step->role));
}

/* A body takes the place of the wrapper that called it. */
static void drop_wrapper(const struct display *display, struct position *at,
                         const struct step *step)
{
    const char *body = display->functions[display->lines[step->line].function].name;
    const char *wrapper = display_function_at(display, at->anchor)->name;
    if (!*wrapper || !text_starts_with(body, wrapper))
        return;
    const char *rest = body + strlen(wrapper);
    if (*rest ? strcmp(rest, "_impl") != 0 : !strchr(body, '.'))
        return;
    if (display->nodes[at->node].line == display->nodes[at->anchor].line)
        at->node = display->nodes[at->node].parent;
    at->anchor = display->nodes[at->anchor].parent;
}

static void enter_kernel(struct display *display, struct position *at)
{
    uint32_t caller = display_line_at(display, at->node)->function;
    uint32_t line = display_frames_kernel(display->private->frames, caller);
    settle(at, child(display, at->node, line, ROLE_KERNEL));
}

static void enter_interpreter(struct display *display, struct position *at)
{
    if (!at->entered && !at->anchor)
        at->node = child(display, 0, display->private->interpreter_line, ROLE_PYTHON);
    at->entered = true;
}

static void enter_import(struct display *display, struct position *at, enum role role)
{
    const struct display_private *private = display->private;
    uint32_t line = role == ROLE_IMPORT ? private->import_line : private->loader_line;
    uint32_t above = display->nodes[at->anchor].line;
    bool within = above == line || above == private->import_line;
    settle(at, within ? at->anchor : child(display, at->anchor, line, role));
}

static void take_step(struct display *display, struct position *at, const struct step *step)
{
    if (step->traits & TRAIT_ALLOCATOR && display->hides_allocators)
        return;
    if (step->traits & TRAIT_BODY && (step->role == ROLE_WORK || step->role == ROLE_BUILTIN))
        drop_wrapper(display, at, step);
    switch (step->role) {
    case ROLE_INVOKER:
        if (!at->in_glue)
            extend_leaf(display, at, step);
        break;
    case ROLE_PYTHON:
        at->entered = true;
        /* fall through */
    case ROLE_WORK:
        enter_work(display, at, step);
        break;
    case ROLE_SYSTEM: /* at the root, this is the start of the process or thread */
        (at->anchor ? extend_both : extend_leaf)(display, at, step);
        break;
    case ROLE_STRIPPED_HOST:
        (at->entered ? extend_leaf : extend_both)(display, at, step);
        break;
    case ROLE_BUILTIN:
    case ROLE_MARKER:
        extend_both(display, at, step);
        break;
    case ROLE_KERNEL:
        enter_kernel(display, at);
        break;
    case ROLE_DISPATCH:
        extend_leaf(display, at, step);
        break;
    case ROLE_EVALUATION:
        settle(at, at->anchor);
        /* fall through */
    case ROLE_PLUMBING:
        enter_interpreter(display, at);
        break;
    case ROLE_IMPORT:
    case ROLE_LOADER:
        enter_import(display, at, step->role);
        break;
    case ROLE_GLUE:
        if (!at->in_glue)
            at->node = child(display, at->anchor, step->glue, step->role);
        at->in_glue = true;
        break;
    case ROLE_SHIM:
        break;
    }
}

static struct position take_frame(struct display *display, struct position at, frame_id frame)
{
    const struct step *step = display_frames_steps(display->private->frames, frame);
    do {
        if (display->options.all_frames && step->role != ROLE_KERNEL)
            settle(&at, child(display, at.node, step->line, step->role));
        else
            take_step(display, &at, step);
    } while (!step++->last);
    return at;
}

uint32_t display_map(struct display *display, stack_id stack)
{
    struct display_private *private = display->private;
    const struct stack *stacks = display->profile->stacks;
    stack_id known = stack;
    for (; !private->positions[known].mapped; known = stacks[known].parent)
        arrput(private->path, known);
    struct position at = private->positions[known];
    while (arrlen(private->path)) {
        stack_id next = arrpop(private->path);
        at = private->positions[next] = take_frame(display, at, stacks[next].frame);
    }
    if (at.node)
        return at.node;
    uint32_t line = at.entered ? private->interpreter_line
                               : display_frames_marker(private->frames, MARKER_NO_STACK);
    return child(display, 0, line, at.entered ? ROLE_PYTHON : ROLE_MARKER);
}

uint32_t display_graft(struct display *display, const char *name, uint32_t node)
{
    struct display_private *private = display->private;
    uint32_t root = child(display, 0, display_frames_marker(private->frames, name), ROLE_MARKER);
    uint32_t grafted = root;
    for (; node; node = display->nodes[node].parent) {
        struct graft key = {root, node, 0};
        uint32_t found = index_find(&private->graft_index, private->grafts, sizeof key, &key,
                                    offsetof(struct graft, grafted), 0);
        if (found) {
            grafted = private->grafts[found].grafted;
            break;
        }
        arrput(private->path, node);
    }
    while (arrlen(private->path)) {
        node = arrpop(private->path);
        grafted = child_in(display, grafted, display->nodes[node].line, display->domains[node]);
        struct graft graft = {root, node, grafted};
        INDEX_INTERN(&private->graft_index, private->grafts, graft,
                     offsetof(struct graft, grafted));
    }
    return grafted;
}

char *display_line_label(const struct display *display, uint32_t index)
{
    const struct display_line *line = &display->lines[index];
    const struct display_function *function = &display->functions[line->function];
    if (function->kind == FUNCTION_MARKER)
        return xstrdup(function->kernel ? MARKER_KERNEL : function->name);
    if (function->unnamed)
        return xasprintf("%s+0x%" PRIx64, function->module, line->offset);
    if (function->kind == FUNCTION_PYTHON || (line->line && *line->file))
        return xasprintf("%s (%s:%" PRIu32 ")", function->name, line->file, line->line);
    return xasprintf("%s (%s)", function->name, function->module);
}

const char *display_kind_name(const struct display_function *function)
{
    if (function->kind == FUNCTION_MARKER)
        return "marker";
    return function->kind == FUNCTION_PYTHON ? "python" : "native";
}

struct display *display_new(const struct profile *profile, const struct display_options *options)
{
    struct display *display = xcalloc(1, sizeof *display);
    struct display_private *private = xcalloc(1, sizeof *private);
    display->profile = profile;
    display->options = *options;
    display->private = private;
    arrput(display->nodes, (struct display_node){0});
    arrput(display->domains, DOMAIN_NATIVE);
    arrput(private->first_child, 0);
    arrput(private->grafts, (struct graft){0});
    private->frames = display_frames_new(display);
    private->positions = xcalloc(arrlenu(profile->stacks), sizeof *private->positions);
    private->positions[0].mapped = true;
    private->import_line = display_frames_marker(private->frames, MARKER_IMPORT);
    private->loader_line = display_frames_marker(private->frames, MARKER_LOADER);
    private->interpreter_line = display_frames_marker(private->frames, MARKER_INTERPRETER);
    return display;
}

void display_free(struct display *display)
{
    if (!display)
        return;
    struct display_private *private = display->private;
    display_frames_free(private->frames);
    free(private->positions);
    arrfree(private->first_child);
    arrfree(private->path);
    arrfree(private->grafts);
    index_free(&private->other_children);
    index_free(&private->graft_index);
    free(private);
    arrfree(display->functions);
    arrfree(display->lines);
    arrfree(display->nodes);
    arrfree(display->domains);
    free(display);
}
