/* Lists that the linker gathers, so that a subcommand, view or format is one file. */
#ifndef PYSHIM_BASE_REGISTRY_H
#define PYSHIM_BASE_REGISTRY_H

/* Adds `object`, a static `const struct kind`, to the list of its kind. */
#define REGISTRY_ADD(kind, object)                                                                 \
    static const struct kind *const registered_##object                                            \
        __attribute__((used, section("registry_" #kind))) = &(object)

/* At file scope, before REGISTRY_FOR_EACH. */
#define REGISTRY_DECLARE(kind)                                                                     \
    extern const struct kind *const __start_registry_##kind[], *const __stop_registry_##kind[]

/* `entry` points to each pointer in turn, in link order. */
#define REGISTRY_FOR_EACH(kind, entry)                                                             \
    for (const struct kind *const *entry = __start_registry_##kind;                                \
         entry != __stop_registry_##kind; entry++)

#endif
