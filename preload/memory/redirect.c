#include "memory/redirect.h"

#include <string.h>

#include "bindings.h"
#include "signal/arch.h"
#include "signal/python_symbol.h"
#include "signal/state.h"

#define LIST_MAX 32

struct plan {
    const struct redirect *list;
    const struct link_map *exempt;
    struct python_symbol symbols[LIST_MAX]; /* by the list's index; zeros for those left alone */
    size_t count;
};

/* A slot that is still to be bound lazily gets the hook from the symbol. So the exempt object's
 * are bound here and now. */
static uintptr_t rebind(struct binding binding, const void *argument)
{
    const struct plan *plan = argument;
    bool is_exempt = binding.object == plan->exempt;
    const char *name = is_exempt && ELF64_R_TYPE(binding.relocation->r_info) == ARCH_CALL_SLOT
                           ? bindings_name(binding)
                           : NULL;
    for (size_t i = 0; i < plan->count; i++) {
        uintptr_t real = plan->symbols[i].address;
        if (real && name && strcmp(name, plan->list[i].name) == 0)
            return real;
        if (real && !is_exempt && *binding.word == real)
            return (uintptr_t)plan->list[i].hook;
    }
    return *binding.word;
}

bool redirect_functions(const struct redirect *list, const struct link_map *only,
                        const struct link_map *exempt)
{
    const struct link_map *first = shim.modules.loader->r_map;
    struct plan plan = {.list = list, .exempt = exempt};
    for (; list->name && plan.count < LIST_MAX; list++, plan.count++) {
        struct python_symbol symbol = python_symbol_find(first, list->name);
        if (!symbol.address || (only && symbol.object != only) ||
            ELF64_ST_TYPE(symbol.entry->st_info) != STT_FUNC)
            continue;
        plan.symbols[plan.count] = symbol;
        memcpy(list->real, &symbol.address, sizeof symbol.address);
        if (!bindings_write(symbol.object, (uintptr_t *)&symbol.entry->st_value,
                            (uintptr_t)list->hook - symbol.object->l_addr))
            return false;
    }
    return bindings_change(rebind, &plan);
}
