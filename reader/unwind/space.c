#include "unwind/space.h"

#include "base/containers.h"
#include "unwind/tables.h"

/* A table that is started afresh takes at most this many pages from other processes. */
#define ADOPTED_PAGES_MAX 2048

struct unwind_space *unwind_space_new(uint32_t generation)
{
    struct unwind_space *space = xcalloc(1, sizeof *space);
    space->generation = generation;
    return space;
}

void unwind_space_free(struct unwind_space *space)
{
    if (!space)
        return;
    if (space->addresses) {
        unw_flush_cache(space->addresses, 0, 0);
        unw_destroy_addr_space(space->addresses);
    }
    arrfree(space->modules);
    hmfree(space->pages);
    free(space);
}

/* How many modules start at or below `page`. */
static size_t count_below(const struct unwind_space *space, uint64_t page)
{
    size_t low = 0;
    for (size_t high = arrlenu(space->modules); low < high;) {
        size_t middle = low + (high - low) / 2;
        if (space->modules[middle].first_page <= page)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct unwind_module *unwind_space_find(const struct unwind_space *space, uint64_t address)
{
    uint64_t page = address >> RULES_PAGE_BITS;
    size_t count = count_below(space, page);
    return count && page <= space->modules[count - 1].last_page ? &space->modules[count - 1] : NULL;
}

void unwind_space_add(struct unwind_space *space, uint64_t start, uint64_t end, uint64_t bias,
                      struct unwind_tables *tables)
{
    if (start >= end || bias % RULES_PAGE_BYTES || unwind_space_find(space, start))
        return;
    struct unwind_module module = {start >> RULES_PAGE_BITS, (end - 1) >> RULES_PAGE_BITS, bias,
                                   tables, 0};
    size_t at = count_below(space, module.first_page);
    arrput(space->modules, module);
    memmove(&space->modules[at + 1], &space->modules[at],
            (arrlenu(space->modules) - 1 - at) * sizeof module);
    space->modules[at] = module;

    /* A page that was published as having no tables may be one of this module's. */
    for (size_t i = 0; i < hmlenu(space->pages); i++) {
        struct unwind_page *page = &space->pages[i];
        if (!page->value && page->key >= module.first_page && page->key <= module.last_page)
            page->value = space->is_stale = true;
    }
}

void unwind_space_meet(struct unwind_space *space, uint64_t address)
{
    uint64_t page = address >> RULES_PAGE_BITS;
    if (address < RULES_ADDRESS_LIMIT && hmlenu(space->pages) < RULES_SLOTS &&
        hmgeti(space->pages, page) < 0)
        hmput(space->pages, page, unwind_space_find(space, address) != NULL);
}

/* Rows that exist already cost only a copy, and spare a forked child most of its cold samples. */
static void adopt_known_pages(struct unwind_space *space)
{
    for (size_t i = 0; i < arrlenu(space->modules); i++) {
        struct unwind_module *module = &space->modules[i];
        size_t count = module->tables ? unwind_tables_page_count(module->tables) : 0;
        while (module->pages_adopted < count && hmlenu(space->pages) < ADOPTED_PAGES_MAX) {
            uint64_t page = unwind_tables_page(module->tables, module->pages_adopted++);
            unwind_space_meet(space, (page << RULES_PAGE_BITS) + module->bias);
        }
    }
}

static void empty_table(struct unwind_space *space, struct rule_table *table)
{
    /* A table that was never begun is all zeros, and writing them would make its pages real. */
    if (atomic_exchange_explicit(&table->version, 0, memory_order_relaxed) || space->filling) {
        /* Pairs with the fence in rules_find. */
        atomic_thread_fence(memory_order_release);
        for (uint32_t i = 0; i < RULES_SLOTS; i++)
            atomic_store_explicit(&table->directory[i], 0, memory_order_relaxed);
    }
    memset(space->slots_used, 0, sizeof space->slots_used);
    space->rows_used = 0;
    space->pages_published = 0;
    space->is_stale = false;
    /* Pairs with the first acquire in rules_find. */
    atomic_store_explicit(&table->version, rules_version(space->generation, ++space->filling),
                          memory_order_release);
}

/* RULES_SLOTS if the directory has no room for the page. */
static uint32_t claim_slot(struct unwind_space *space, uint64_t page)
{
    for (uint32_t probe = 0; probe < RULES_PROBES; probe++) {
        uint32_t slot = rules_slot(page, probe);
        uint64_t bit = UINT64_C(1) << slot % 64;
        if (!(space->slots_used[slot / 64] & bit)) {
            space->slots_used[slot / 64] |= bit;
            return slot;
        }
    }
    return RULES_SLOTS;
}

/* Returns false if the table is full. */
static bool publish_page(struct unwind_space *space, struct rule_table *table, uint64_t page)
{
    const struct unwind_module *module = unwind_space_find(space, page << RULES_PAGE_BITS);
    const struct rule none = {.kind = module ? RULE_NONE : RULE_NO_MODULE};
    const struct rule *rows = &none;
    uint32_t count = 1;
    if (module && module->tables) {
        uint64_t address = (page << RULES_PAGE_BITS) - module->bias;
        rows = unwind_tables_rows(module->tables, address >> RULES_PAGE_BITS);
        count = arrlenu(rows);
    }
    uint32_t slot = claim_slot(space, page);
    if (slot == RULES_SLOTS || space->rows_used + count > RULES_ROWS)
        return false;
    for (uint32_t i = 0; i < count; i++)
        atomic_store_explicit(&table->rows[space->rows_used + i], rows[i], memory_order_relaxed);
    /* Pairs with the acquire of the entry in rules_find. */
    atomic_store_explicit(&table->directory[slot], rules_entry(page, space->rows_used, count),
                          memory_order_release);
    space->rows_used += count;
    return true;
}

void unwind_publish(struct unwind_space *space, struct rule_table *table)
{
    if (space->filling && !space->is_stale && space->pages_published == hmlenu(space->pages))
        return;
    if (!space->filling || space->is_stale)
        empty_table(space, table);
    adopt_known_pages(space);
    while (space->pages_published < hmlenu(space->pages)) {
        if (!publish_page(space, table, space->pages[space->pages_published++].key)) {
            /* The code that is still in use brings its pages back. */
            hmfree(space->pages);
            empty_table(space, table);
        }
    }
}
