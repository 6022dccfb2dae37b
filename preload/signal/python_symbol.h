/* Looks up the interpreter's symbols without calling the loader. */
#ifndef PYSHIM_SIGNAL_PYTHON_SYMBOL_H
#define PYSHIM_SIGNAL_PYTHON_SYMBOL_H

#include <link.h>
#include <stdint.h>

#define PYTHON_EVAL_SYMBOL "_PyEval_EvalFrameDefault"
#define PYTHON_UNEXPORTED_MAX 16384

/* The interpreter's symbols in a program that does not export them. Set once, at start. */
struct python_unexported {
    size_t count;
    const char *names;
    const ElfW(Sym) * symbols[PYTHON_UNEXPORTED_MAX];
};

extern struct python_unexported python_unexported;

struct python_symbol {
    uintptr_t address; /* 0 if there is none */
    size_t size;
    const struct link_map *object;
    const ElfW(Sym) * entry;
};

/* Where an address in the dynamic section points. The loader relocates those in place, unless the
 * section is read-only. */
static inline uintptr_t python_symbol_address(const struct link_map *object, uintptr_t value)
{
    return value < object->l_addr ? value + object->l_addr : value;
}

/* The first definition in load order, whether or not its object was loaded with RTLD_LOCAL. So
 * the program's copy of a library's variable wins, as it does for the loader. Needs the guard. */
struct python_symbol python_symbol_find(const struct link_map *first, const char *name);

#endif
