/* What part a frame plays in a stack, which decides how it is displayed. */
#ifndef PYSHIM_ANALYSIS_ROLES_H
#define PYSHIM_ANALYSIS_ROLES_H

#include "profile/profile.h"

enum role {
    ROLE_PYTHON,
    ROLE_WORK, /* an extension's, a library's or a host's function */

    ROLE_BUILTIN, /* the interpreter's function that does work of its own */
    ROLE_SYSTEM,  /* libc and its like: it works for its caller */
    ROLE_MARKER,
    ROLE_KERNEL,
    ROLE_DISPATCH, /* the interpreter's, and worth showing only if it leads to nothing better */
    ROLE_STRIPPED_HOST, /* unnamed, in a program that has the interpreter linked in */
    ROLE_PLUMBING,
    ROLE_EVALUATION, /* the bytecode loop, whose time is its Python line's */
    ROLE_SHIM,
    ROLE_IMPORT,
    ROLE_LOADER, /* importlib's: part of an import, or else called for its own sake, as to compile
                  */
    ROLE_GLUE,
    ROLE_INVOKER, /* std::function and its like: a part of glue, or else as ROLE_DISPATCH */
};

enum trait {
    TRAIT_BODY = 1, /* Cython or Argument Clinic calls it through a wrapper of much the same name */
    TRAIT_STANDARD = 2, /* of C++'s standard library */
    TRAIT_ALLOCATOR = 4,
};

struct role_frame {
    const struct module *module; /* entry 0 for a frame that is not native */
    const char *module_name;
    enum function_kind kind;
    const char *name; /* in full; "" if it has none */
    const char *short_name;
    const char *file;
};

/* With ROLE_GLUE, `*marker` is set to what stands for the frame, such as "[pybind11]". */
enum role role_find(const struct role_frame *frame, const char **marker);

bool role_is_interpreter(enum role role);

/* Those of enum trait that the frame has. */
unsigned role_traits(const struct role_frame *frame);

#endif
