#include "output/view.h"

#include <inttypes.h>

#include "analysis/callees.h"
#include "base/containers.h"

/* Below this share of a line, a callee or the kernel explains too little to be named. */
#define NOTABLE_SHARE 0.2

REGISTRY_DECLARE(view);

const struct view *view_find(const char *name)
{
    REGISTRY_FOR_EACH (view, entry)
        if (strcmp((*entry)->name, name) == 0)
            return *entry;
    return NULL;
}

void view_say_omitted(struct sheet *sheet, size_t rows, size_t limit)
{
    if (rows > limit && !sheet->is_live)
        sheet_say(sheet, "%s more; --limit 0 shows all.",
                  quantity_count((int64_t)(rows - limit)).text);
}

int64_t view_drop_idle(const struct view *view, const struct profile *profile,
                       struct sample **samples)
{
    if (!view->omits_idle)
        return 0;
    int64_t idle_ns = 0;
    size_t kept = 0;
    for (size_t i = 0; i < arrlenu(*samples); i++) {
        struct sample sample = (*samples)[i];
        if (profile->events[sample.event].kind == EVENT_IDLE)
            idle_ns += sample.value;
        else
            (*samples)[kept++] = sample;
    }
    arrsetlen(*samples, kept);
    return idle_ns;
}

void view_say_idle(struct sheet *sheet, int64_t idle_ns)
{
    if (idle_ns)
        sheet_say(sheet, "Left out: %s in joins and in pool threads with no work.",
                  quantity_time(idle_ns).text);
}

void view_line_cells(struct table *table, const struct display *display, uint32_t index)
{
    const struct display_line *line = &display->lines[index];
    const struct display_function *function = &display->functions[line->function];
    if (!index)
        table_text(table, "(no Python)");
    else if (*line->file)
        table_format(table, "%s:%" PRIu32, line->short_file, line->line);
    else
        table_text(table, *function->module ? function->module : function->name);
    table_text(table, function->name);
    table_number(table, function->first_line);
    table_text(table, line->file);
    table_number(table, line->line);
}

void view_source_cell(struct table *table, const struct display *display, uint32_t line)
{
    const char *text = display->lines[line].text;
    table_text(table, text + strspn(text, " \t\f"));
}

void view_cost_cells(struct table *table, const struct cost *cost, int64_t whole)
{
    table_number(table, cost->self);
    table_share(table, cost->self, whole);
    table_number(table, cost->total);
    table_share(table, cost->total, whole);
}

void view_where_cell(struct table *table, const struct display_function *function, uint32_t line)
{
    if (function->kind == FUNCTION_PYTHON)
        table_format(table, "%s:%" PRIu32, function->short_file, line);
    else
        table_text(table, function->kind == FUNCTION_NATIVE ? function->short_module : "");
}

void view_rank_cell(struct table *table, const struct process *process)
{
    if (process->rank < 0)
        table_blank(table);
    else
        table_number(table, process->rank);
}

static char *describe_callee(const struct display_function *callee, const struct line_cost *cost)
{
    double share = (double)cost->callee_value / (double)cost->self;
    double interpreter = (double)cost->domains[DOMAIN_INTERPRETER] / (double)cost->self;
    bool is_minor =
        share < NOTABLE_SHARE || callees_is_incidental(callee, cost->callee_value, cost->self);
    if (is_minor && interpreter > share)
        return xasprintf("%.0f%% in the interpreter", interpreter * 100);
    if (!cost->callee)
        return xstrdup("");
    char *phrase = callees_phrase(callee, true);
    char *described = xasprintf("%.0f%% %s", share * 100, phrase);
    free(phrase);
    return described;
}

void view_callee_cells(struct table *table, const struct display *display,
                       const struct line_cost *cost)
{
    const struct display_function *callee = &display->functions[cost->callee];
    char *described = cost->self ? describe_callee(callee, cost) : xstrdup("");
    char kernel[32] = "", threads[32] = "";
    double kernel_share =
        cost->self ? (double)cost->domains[DOMAIN_KERNEL] / (double)cost->self : 0;
    if (kernel_share >= NOTABLE_SHARE)
        snprintf(kernel, sizeof kernel, "%s%.0f%% in the kernel", *described ? ", " : "",
                 kernel_share * 100);
    if (cost->threads > 1)
        snprintf(threads, sizeof threads, ", on %" PRIu32 " threads", cost->threads);
    if (*described || *kernel)
        table_format(table, "└ %s%s%s", described, kernel, threads);
    else
        table_blank(table);
    free(described);
    table_text(table, callee->unnamed ? "" : callee->name);
    table_text(table, callee->module);
    table_share(table, cost->callee_value, cost->self);
}
