/* A branch is a set of nodes. Splitting it steps each to its children, or to its caller, and sorts
 * them into new sets, so only the branches that are shown are ever built. */
#include "analysis/branches.h"

#include "base/containers.h"

struct member {
    uint32_t node;
    int64_t value;
};

struct pending {
    struct branch branch;
    struct member *members;
};

struct builder {
    const struct analysis *analysis;
    struct branch_limits limits;
    struct pending *stack;
    uint32_t *slots; /* by key: one more than its place in `stack`, while a branch is split */
};

static bool is_python(const struct display *display, uint32_t line)
{
    return display->functions[display->lines[line].function].kind == FUNCTION_PYTHON;
}

/* Lines and functions share one range of numbers. */
static size_t key_of(const struct display *display, uint32_t line, bool whole)
{
    return whole ? arrlenu(display->lines) + display->lines[line].function : line;
}

static bool belongs_to(const struct display *display, uint32_t node, const struct branch *branch)
{
    return key_of(display, display->nodes[node].line, branch->whole) ==
           key_of(display, branch->line, branch->whole);
}

static void add_member(struct builder *builder, struct member member, bool by_function)
{
    const struct display *display = builder->analysis->display;
    uint32_t line = display->nodes[member.node].line;
    struct pending fresh = {
        .branch = {.line = line, .whole = by_function || !is_python(display, line)}};
    uint32_t *slot = &builder->slots[key_of(display, line, fresh.branch.whole)];
    if (!*slot) {
        arrput(builder->stack, fresh);
        *slot = arrlenu(builder->stack);
    }
    struct pending *pending = &builder->stack[*slot - 1];
    pending->branch.cost.total += member.value;
    arrput(pending->members, member);
}

static void split_down(struct builder *builder, struct pending *pending)
{
    const struct analysis *analysis = builder->analysis;
    for (size_t i = 0; i < arrlenu(pending->members); i++) {
        uint32_t node = pending->members[i].node;
        pending->branch.cost.self += analysis->costs.nodes[node].self;
        for (uint32_t at = analysis->first_child[node]; at; at = analysis->next_sibling[at]) {
            struct member member = {at, analysis->costs.nodes[at].total};
            if (belongs_to(analysis->display, at, &pending->branch))
                arrput(pending->members, member);
            else
                add_member(builder, member, false);
        }
    }
}

static int compare_pending(const void *left, const void *right)
{
    const struct branch *a = left, *b = right;
    if (a->cost.total != b->cost.total)
        return a->cost.total < b->cost.total ? -1 : 1;
    return a->line < b->line ? 1 : -1;
}

/* Keeps the branches from `first` on that are worth showing, with the largest on top. */
static void finish_split(struct builder *builder, size_t first, uint32_t parent, uint32_t depth)
{
    size_t kept = first;
    for (size_t i = first; i < arrlenu(builder->stack); i++) {
        struct pending *pending = &builder->stack[i];
        struct branch *branch = &pending->branch;
        builder->slots[key_of(builder->analysis->display, branch->line, branch->whole)] = 0;
        branch->parent = parent;
        branch->depth = depth;
        if (branch->cost.total >= builder->limits.smallest && depth < builder->limits.depth)
            builder->stack[kept++] = *pending;
        else
            arrfree(pending->members);
    }
    arrsetlen(builder->stack, kept);
    if (kept > first) {
        qsort(builder->stack + first, kept - first, sizeof *builder->stack, compare_pending);
        builder->stack[first].branch.last = true;
    }
}

static struct builder start(const struct analysis *analysis, struct branch_limits limits)
{
    size_t keys = arrlenu(analysis->display->lines) + arrlenu(analysis->display->functions);
    return (struct builder){analysis, limits, NULL, xcalloc(keys, sizeof(uint32_t))};
}

/* `callers` is NULL for top-down. */
static struct branch *build(struct builder *builder, const uint32_t *callers)
{
    struct branch *branches = NULL;
    finish_split(builder, 0, 0, 0);
    while (arrlen(builder->stack)) {
        struct pending pending = arrpop(builder->stack);
        size_t first = arrlenu(builder->stack);
        if (!callers)
            split_down(builder, &pending);
        for (size_t i = 0; callers && i < arrlenu(pending.members); i++) {
            struct member member = {callers[pending.members[i].node], pending.members[i].value};
            if (member.node)
                add_member(builder, member, false);
            else
                pending.branch.cost.self += member.value;
        }
        arrfree(pending.members);
        arrput(branches, pending.branch);
        finish_split(builder, first, arrlenu(branches), pending.branch.depth + 1);
    }
    arrfree(builder->stack);
    free(builder->slots);
    return branches;
}

struct branch *branches_top_down(const struct analysis *analysis, struct branch_limits limits)
{
    struct builder builder = start(analysis, limits);
    for (uint32_t at = analysis->first_child[0]; at; at = analysis->next_sibling[at])
        add_member(&builder, (struct member){at, analysis->costs.nodes[at].total}, false);
    return build(&builder, NULL);
}

struct branch *branches_bottom_up(const struct analysis *analysis, struct branch_limits limits)
{
    const struct display *display = analysis->display;
    struct builder builder = start(analysis, limits);
    uint32_t *callers = xcalloc(arrlenu(display->nodes), sizeof *callers);
    for (size_t i = 1; i < arrlenu(display->nodes); i++) {
        struct display_node node = display->nodes[i];
        struct branch own = {.line = node.line, .whole = !is_python(display, node.line)};
        callers[i] = belongs_to(display, node.parent, &own) ? callers[node.parent] : node.parent;
        if (analysis->costs.nodes[i].self)
            add_member(&builder, (struct member){i, analysis->costs.nodes[i].self}, true);
    }
    struct branch *branches = build(&builder, callers);
    free(callers);
    return branches;
}
