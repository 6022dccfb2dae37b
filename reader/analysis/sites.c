#include "analysis/sites.h"

#include "analysis/lines.h"
#include "analysis/roles.h"
#include "base/containers.h"
#include "base/text.h"

/* std::mutex and its like are compiled into their users. */
static bool is_work(const struct display *display, const struct display_function *function)
{
    const char *marker;
    struct role_frame frame = {&display->profile->modules[function->source_module],
                               function->module,
                               function->kind,
                               function->unnamed ? "" : function->name,
                               function->unnamed ? "" : function->name,
                               function->file};
    return function->kind == FUNCTION_NATIVE && !text_starts_with(function->name, "std::") &&
           !text_starts_with(function->name, "__gthread_") &&
           role_find(&frame, &marker) == ROLE_WORK;
}

struct site *sites_new(const struct display *display)
{
    bool *works = xcalloc(arrlenu(display->functions), sizeof *works);
    for (size_t i = 1; i < arrlenu(display->functions); i++)
        works[i] = is_work(display, &display->functions[i]);
    uint32_t *charged = lines_charge(display, CHARGE_OWN);
    struct site *sites = xcalloc(arrlenu(display->nodes), sizeof *sites);
    for (size_t i = 1; i < arrlenu(display->nodes); i++) {
        uint32_t line = display->nodes[i].line;
        uint32_t native = sites[display->nodes[i].parent].native;
        if (display_function_at(display, i)->kind == FUNCTION_PYTHON)
            native = 0;
        sites[i] = (struct site){charged[i], works[display->lines[line].function] ? line : native};
    }
    for (size_t i = 1; i < arrlenu(display->nodes); i++)
        if (!sites[i].line)
            sites[i] = (struct site){sites[i].native ?: display->nodes[i].line, 0};
    free(charged);
    free(works);
    return sites;
}
