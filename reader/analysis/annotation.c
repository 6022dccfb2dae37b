#include "analysis/annotation.h"

#include "analysis/lines.h"
#include "base/index.h"

struct call {
    uint32_t row, function;
    int64_t value;
};

/* A row is a source line. Several functions may share one, so it can have many display lines. */
struct builder {
    const struct subject *subject;
    struct annotated_line *rows; /* from entry 1 */
    struct index row_index;
    struct call *calls; /* from entry 1 */
    struct index call_index;
    struct cost whole;
};

/* By display line: its row, or 0. */
static uint32_t *find_rows(struct builder *builder, const struct analysis *analysis)
{
    const struct display *display = analysis->display;
    uint32_t *rows = xcalloc(arrlenu(display->lines), sizeof *rows);
    for (size_t i = 1; i < arrlenu(display->lines); i++) {
        const struct display_line *line = &display->lines[i];
        if (!analysis->costs.lines[i].total ||
            !subject_has_place(builder->subject, analysis->profile, line->place))
            continue;
        struct annotated_line row = {.file = line->file,
                                     .line = line->line,
                                     .text = line->text,
                                     .function = analysis->profile->places[line->place].function};
        rows[i] = INDEX_INTERN(&builder->row_index, builder->rows, row,
                               offsetof(struct annotated_line, function));
    }
    return rows;
}

/* Counts what a node's children cost: the kernel as the line's own, the others as its callees. */
static void add_children(struct builder *builder, const struct analysis *analysis, uint32_t node,
                         uint32_t row, bool is_outermost)
{
    const struct display *display = analysis->display;
    bool is_native = display_function_at(display, node)->kind == FUNCTION_NATIVE;
    int64_t *domains = builder->rows[row].domains;
    if (is_native)
        domains[display->domains[node]] += analysis->costs.nodes[node].self;
    for (uint32_t child = analysis->first_child[node]; child;
         child = analysis->next_sibling[child]) {
        int64_t total = analysis->costs.nodes[child].total;
        struct call call = {row, display_line_at(display, child)->function, 0};
        if (display->functions[call.function].kernel) {
            domains[DOMAIN_KERNEL] += is_native ? total : 0;
        } else if (is_outermost) {
            uint32_t id = INDEX_INTERN(&builder->call_index, builder->calls, call,
                                       offsetof(struct call, value));
            builder->calls[id].value += total;
        }
    }
}

/* A sample counts once in a row's total, however often its stack passes through the line. */
static void add_totals(struct builder *builder, const struct analysis *analysis, size_t column,
                       const uint32_t *rows)
{
    uint32_t *depths = xcalloc(arrlenu(builder->rows), sizeof *depths);
    uint32_t depth = 0;
    for (struct walk walk = {0}; analysis_walk(analysis, &walk);) {
        uint32_t row = rows[analysis->display->nodes[walk.node].line];
        if (!row)
            continue;
        if (walk.leaving) {
            depths[row]--;
            depth--;
            continue;
        }
        int64_t total = analysis->costs.nodes[walk.node].total;
        bool is_outermost = depths[row]++ == 0;
        builder->rows[row].totals[column] += is_outermost ? total : 0;
        if (column == 0) {
            builder->whole.total += depth == 0 ? total : 0;
            add_children(builder, analysis, walk.node, row, is_outermost);
        }
        depth++;
    }
    free(depths);
}

static void offer_callee(struct annotated_line *row, uint32_t function, int64_t value)
{
    if (function && value > row->callee_value) {
        row->callee = function;
        row->callee_value = value;
    }
}

/* A Python line that mostly runs native code names the function in which that time goes, however
 * deep. Any other line names the function that it calls directly. */
static void add_own_costs(struct builder *builder, const struct analysis *analysis,
                          const uint32_t *rows)
{
    struct line_costs python =
        line_costs_new(analysis, builder->subject->function.own ? CHARGE_OWN : CHARGE_PYTHON);
    for (size_t i = 1; i < arrlenu(analysis->display->lines); i++) {
        struct annotated_line *row = &builder->rows[rows[i]];
        for (int domain = 0; domain < DOMAIN_COUNT; domain++)
            row->domains[domain] += python.lines[i].domains[domain];
        if (python.lines[i].self * 2 >= row->totals[0])
            offer_callee(row, python.lines[i].callee, python.lines[i].callee_value);
    }
    line_costs_free(&python);

    bool *is_settled = xcalloc(arrlenu(builder->rows), sizeof *is_settled);
    for (size_t i = 1; i < arrlenu(builder->rows); i++) {
        struct annotated_line *row = &builder->rows[i];
        is_settled[i] = row->callee;
        for (int domain = 0; domain < DOMAIN_COUNT; domain++)
            row->self += row->domains[domain];
        builder->whole.self += row->self;
    }
    for (const struct call *call = builder->calls + 1; call <= &arrlast(builder->calls); call++)
        if (!is_settled[call->row])
            offer_callee(&builder->rows[call->row], call->function, call->value);
    free(is_settled);
}

static int compare_lines(const void *left, const void *right, void *own_file)
{
    const struct annotated_line *a = left;
    const struct annotated_line *b = right;
    if (a->file == b->file)
        return a->line < b->line ? -1 : 1;
    if (a->file == own_file || b->file == own_file)
        return a->file == own_file ? -1 : 1;
    return strcmp(a->file, b->file);
}

struct annotation annotation_new(struct analysis *const *analyses, const struct subject *subject)
{
    struct builder builder = {.subject = subject};
    arrput(builder.rows, (struct annotated_line){0});
    arrput(builder.calls, (struct call){0});
    for (size_t i = 0; i < arrlenu(analyses); i++) {
        uint32_t *rows = find_rows(&builder, analyses[i]);
        add_totals(&builder, analyses[i], i, rows);
        if (i == 0)
            add_own_costs(&builder, analyses[i], rows);
        free(rows);
    }
    arrdelswap(builder.rows, 0);
    qsort_r(builder.rows, arrlenu(builder.rows), sizeof *builder.rows, compare_lines,
            (void *)subject->function.file);
    arrfree(builder.calls);
    index_free(&builder.row_index);
    index_free(&builder.call_index);
    return (struct annotation){builder.rows, builder.whole};
}

static bool has_frame(const struct subject *subject, const struct profile *profile,
                      const struct frame *frame)
{
    for (place_id place = frame->module ? frame->place : 0; place;
         place = profile->places[place].caller)
        if (subject_has_place(subject, profile, place))
            return true;
    return false;
}

/* The leaf of a sample in the kernel is a marker, under the instruction that it returns to. */
static void add_stack(const struct profile *profile, stack_id leaf, int64_t value,
                      struct cost *costs, stack_id *counted)
{
    bool is_leaf = true;
    for (stack_id stack = leaf; stack; stack = profile->stacks[stack].parent) {
        frame_id id = profile->stacks[stack].frame;
        const struct place *place = &profile->places[profile->frames[id].place];
        costs[id].self += is_leaf ? value : 0;
        costs[id].total += counted[id] == leaf ? 0 : value;
        counted[id] = leaf;
        is_leaf = is_leaf && profile->functions[place->function].kind == FUNCTION_MARKER;
    }
}

static int compare_addresses(const void *left, const void *right)
{
    const struct annotated_address *a = left;
    const struct annotated_address *b = right;
    if (a->module != b->module)
        return a->module < b->module ? -1 : 1;
    return a->offset < b->offset ? -1 : 1;
}

struct annotated_address *annotation_addresses(const struct analysis *analysis,
                                               const struct subject *subject)
{
    const struct profile *profile = analysis->profile;
    int64_t *values = xcalloc(arrlenu(profile->stacks), sizeof *values);
    for (size_t i = 0; i < arrlenu(analysis->samples); i++)
        values[profile->events[analysis->samples[i].event].stack] += analysis->samples[i].value;
    struct cost *costs = xcalloc(arrlenu(profile->frames), sizeof *costs);
    stack_id *counted = xcalloc(arrlenu(profile->frames), sizeof *counted);
    for (stack_id stack = 1; stack < arrlenu(profile->stacks); stack++)
        if (values[stack])
            add_stack(profile, stack, values[stack], costs, counted);

    struct annotated_address *addresses = NULL;
    for (frame_id id = 1; id < arrlenu(profile->frames); id++) {
        const struct frame *frame = &profile->frames[id];
        if (costs[id].total && has_frame(subject, profile, frame))
            arrput(addresses,
                   ((struct annotated_address){frame->module, frame->offset, costs[id]}));
    }
    if (addresses)
        qsort(addresses, arrlenu(addresses), sizeof *addresses, compare_addresses);
    free(counted);
    free(costs);
    free(values);
    return addresses;
}
