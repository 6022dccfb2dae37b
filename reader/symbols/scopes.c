#include "symbols/scopes.h"

#include <dwarf.h>
#include <stdbool.h>

#include "base/containers.h"
#include "symbols/ranges.h"

enum listing {
    LISTED_NOT,
    LISTED_SHALLOW, /* in a unit: the functions outside classes and other functions */
    LISTED_ALL,
};

struct scope {
    Dwarf_Die die;
    enum listing listing;
    struct range *children; /* each value is an index of `all` */
};

struct scopes {
    Dwarf *dwarf;
    struct scope *all; /* entry 0 is the file, whose children are its units */
};

struct scopes *scopes_new(Dwarf *dwarf)
{
    struct scopes *scopes = xcalloc(1, sizeof *scopes);
    scopes->dwarf = dwarf;
    arrput(scopes->all, (struct scope){0});
    return scopes;
}

void scopes_free(struct scopes *scopes)
{
    if (!scopes)
        return;
    for (size_t i = 0; i < arrlenu(scopes->all); i++)
        arrfree(scopes->all[i].children);
    arrfree(scopes->all);
    free(scopes);
}

/* Adds a scope for `content`, which covers the addresses that `extent` lists. */
static void add_child(struct scopes *scopes, struct range **children, Dwarf_Die *extent,
                      const Dwarf_Die *content)
{
    size_t before = arrlenu(*children);
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(extent, at, &base, &start, &end)) > 0;)
        /* The linker moves discarded code to address 0. */
        if (start && start < end)
            arrput(*children, ((struct range){start, end, 0, arrlenu(scopes->all)}));
    if (arrlenu(*children) > before)
        arrput(scopes->all, (struct scope){.die = *content});
}

static void list_units(struct scopes *scopes, struct range **children)
{
    Dwarf_Die die;
    uint8_t type = 0;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(scopes->dwarf, unit, &unit, NULL, &type, &die, NULL) == 0;)
        if (type == DW_UT_compile || type == DW_UT_skeleton)
            add_child(scopes, children, &die, &die);
}

static bool is_container(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_lexical_block ||
           tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

static bool is_class(int tag)
{
    return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_enumeration_type;
}

/* Lists the entries of tag `wanted` under `parent`. Lambdas and local classes put functions
 * inside classes and other functions, where only a `deep` walk looks. */
static void list_entries(struct scopes *scopes, struct range **children, Dwarf_Die *parent,
                         int wanted, bool deep)
{
    Dwarf_Die path[SCOPES_DEPTH_MAX];
    const void *furthest = parent->addr;
    for (int depth = dwarf_child(parent, &path[0]) == 0 ? 0 : -1; depth >= 0;) {
        Dwarf_Die *die = &path[depth];
        /* A damaged sibling link could lead back to entries already seen. */
        if (die->addr <= furthest)
            return;
        furthest = die->addr;
        int tag = dwarf_tag(die);
        if (tag == wanted)
            add_child(scopes, children, die, die);
        bool enter = is_container(tag) || (deep && (is_class(tag) || tag == DW_TAG_subprogram));
        if (enter && depth + 1 < SCOPES_DEPTH_MAX && dwarf_child(die, &path[depth + 1]) == 0)
            depth++;
        else
            while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]) != 0)
                depth--;
    }
}

/* `level` is 0 for the file, 1 for a unit, and more inside a function. */
static void list_children(struct scopes *scopes, size_t index, size_t level)
{
    arrfree(scopes->all[index].children);
    struct scope scope = scopes->all[index]; /* `all` moves as it grows */
    bool deep = scope.listing == LISTED_SHALLOW;
    scope.listing = level == 1 && !deep ? LISTED_SHALLOW : LISTED_ALL;
    if (level == 0) {
        list_units(scopes, &scope.children);
    } else if (level == 1) {
        /* With -gsplit-dwarf, the unit in the file is a skeleton that names the real one. */
        Dwarf_Die split = {0};
        dwarf_cu_info(scope.die.cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
        list_entries(scopes, &scope.children, split.addr ? &split : &scope.die, DW_TAG_subprogram,
                     deep);
    } else {
        list_entries(scopes, &scope.children, &scope.die, DW_TAG_inlined_subroutine, false);
    }
    ranges_sort(scope.children);
    scopes->all[index] = scope;
}

size_t scopes_find(struct scopes *scopes, uint64_t address, Dwarf_Die found[SCOPES_DEPTH_MAX])
{
    size_t count = 0;
    for (size_t index = 0; count < SCOPES_DEPTH_MAX;) {
        const struct range *child = ranges_find(scopes->all[index].children, address);
        if (child) {
            index = child->value;
            found[count++] = scopes->all[index].die;
        } else if (scopes->all[index].listing != LISTED_ALL) {
            list_children(scopes, index, count);
        } else {
            break;
        }
    }
    return count;
}

/* Moves to the child that is or holds `target`. Entries are stored in the order of a walk. */
static bool enter_towards(Dwarf_Die *die, const Dwarf_Die *target)
{
    Dwarf_Die next;
    if (dwarf_child(die, die) != 0)
        return false;
    while (die->addr != target->addr && dwarf_siblingof(die, &next) == 0 &&
           next.addr <= target->addr)
        *die = next;
    return true;
}

char *scopes_qualified_name(Dwarf_Die *die)
{
    char *name = xstrdup("");
    Dwarf_Die scope;
    bool has_scope = dwarf_diecu(die, &scope, NULL, NULL);
    for (int depth = 0; has_scope && depth < SCOPES_DEPTH_MAX && scope.addr != die->addr &&
                        enter_towards(&scope, die);
         depth++) {
        int tag = dwarf_tag(&scope);
        const char *part = dwarf_diename(&scope);
        if (!part && tag == DW_TAG_namespace)
            part = "(anonymous namespace)";
        if (!part && is_class(tag))
            part = "{unnamed type}";
        if (part)
            name = reconcat(name, name, *name ? "::" : "", part, NULL);
    }
    return name;
}
