/* How the shim stands in for a libc function. */
#ifndef PYSHIM_HOOKS_HOOK_H
#define PYSHIM_HOOKS_HOOK_H

#include <dlfcn.h>

#define HOOK __attribute__((visibility("default")))

/* Declares, at file scope, that REAL(name) will be used. The function is looked up when the shim
 * is loaded, since a hook may run where the loader must not be called, or at first use if another
 * library's constructor comes earlier. */
#define HOOK_REAL(name)                                                                            \
    static __typeof__(name) *real_##name;                                                          \
    __attribute__((constructor(101))) static void find_##name(void)                                \
    {                                                                                              \
        real_##name = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);                                 \
    }                                                                                              \
    struct hook_takes_a_semicolon

#define REAL(name) (__builtin_expect(!real_##name, 0) ? find_##name() : (void)0, real_##name)

#endif
