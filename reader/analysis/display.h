/* A profile's stacks as a user reads them: inlined calls expanded, plumbing hidden, glue and
 * imports folded, names shortened. Stacks are mapped on demand into one tree.
 *
 * The tables are stb_ds arrays whose entry 0 means "none". Strings are never NULL, last as long as
 * the display, and are raw: pass them through base/text.h on the way out. */
#ifndef PYSHIM_ANALYSIS_DISPLAY_H
#define PYSHIM_ANALYSIS_DISPLAY_H

#include "profile/profile.h"

/* A marker for time in hidden frames that no other frame is above. */
#define MARKER_INTERPRETER "[interpreter]"
#define MARKER_IMPORT "[import]"
#define MARKER_LOADER "[importlib]" /* outside an import */
#define MARKER_NO_STACK "[no stack]"

struct display_options {
    bool all_frames;  /* hide and fold nothing */
    bool full_names;  /* keep templates and arguments */
    const char **own; /* stb_ds array: parts of paths that are the user's code, wherever it is */
};

/* Where time is spent. */
enum domain {
    DOMAIN_INTERPRETER, /* Python code, and CPython's own C code */
    DOMAIN_NATIVE,
    DOMAIN_KERNEL,
    DOMAIN_COUNT,
};

struct display_function {
    const char *name;         /* "module+0xOFFSET" if no symbol covers it */
    const char *file;         /* "" if unknown */
    const char *short_file;   /* its end: relative to the run's folder, or to the library's */
    const char *module;       /* a native module's file name; a Python file's top package */
    const char *short_module; /* without a library's version and tags */
    uint32_t first_line;
    enum function_kind kind;
    function_id source_function; /* one of the profile's that it stands for; 0 if there is none */
    module_id source_module;
    bool unnamed;     /* native, without a symbol */
    bool own;         /* Python code of the user's, not of a library */
    bool kernel;      /* MARKER_KERNEL: one for each function that enters it, named after that */
    bool interpreter; /* native, and a part of CPython */
};

/* A line of a function; for an unnamed function, an address. */
struct display_line {
    uint64_t offset;   /* in an unnamed function's module; else 0 */
    uint32_t function; /* an index into `functions` */
    uint32_t line;     /* 0 if unknown */
    const char *file;
    const char *short_file;
    const char *text; /* the source of a Python line; "" if unknown */
    place_id place;   /* one of the profile's that it stands for; 0 if there is none */
};

/* A parent's index is below its children's. Node 0 is the root, and no stack maps to it.
 * Some nodes have no sample in or under them: skip those whose total is 0. */
struct display_node {
    uint32_t parent;
    uint32_t line; /* an index into `lines` */
};

struct display {
    const struct profile *profile;
    struct display_options options;
    bool hides_allocators; /* so that bytes go to whoever asked for them; set before mapping */
    struct display_function *functions;
    struct display_line *lines;
    struct display_node *nodes;
    uint8_t *domains; /* by node: the enum domain of the time in the node itself */
    struct display_private *private;
};

/* The profile must not change while the display is in use. */
struct display *display_new(const struct profile *profile, const struct display_options *options);
void display_free(struct display *display);

/* The node of a stack's leaf. It may grow the tables. Each stack is mapped only once. */
uint32_t display_map(struct display *display, stack_id stack);

/* The node for a marker frame called `name`, at the root, with the stack of `node` under it. */
uint32_t display_graft(struct display *display, const char *name, uint32_t node);

static inline const struct display_line *display_line_at(const struct display *display,
                                                         uint32_t node)
{
    return &display->lines[display->nodes[node].line];
}

static inline const struct display_function *display_function_at(const struct display *display,
                                                                 uint32_t node)
{
    return &display->functions[display_line_at(display, node)->function];
}

/* A line as folded output names it: "f (path:line)", "f (module)", "module+0x10", "[kernel]".
 * To be freed. */
char *display_line_label(const struct display *display, uint32_t line);

/* "python", "native" or "marker". */
const char *display_kind_name(const struct display_function *function);

#endif
