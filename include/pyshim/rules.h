/* Unwind rules: derived and published by the reader, applied by the handler.
 *
 * The rules of one 4 KiB page of code are a run of rows, found through a directory. There is one
 * writer, which never reads the table. Whatever the table holds, a look-up stays inside it. */
#ifndef PYSHIM_RULES_H
#define PYSHIM_RULES_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* How to find the CFA: the caller's sp, with the return address in the word below it. */
enum rule_kind {
    RULE_MISSING,     /* the page has not been published */
    RULE_NONE,        /* the code has no unwind tables */
    RULE_NO_MODULE,   /* nor was it in any module when the page was published */
    RULE_ROOT,        /* there is no caller */
    RULE_COMPLEX,     /* needs more registers than the handler follows */
    RULE_SIGNAL,      /* sp points to the kernel's ucontext_t */
    RULE_SP,          /* sp + cfa_offset */
    RULE_FP,          /* fp + cfa_offset */
    RULE_SP_INDIRECT, /* one word above the address stored at sp + cfa_offset */
    RULE_FP_INDIRECT, /* stored at fp + cfa_offset; fp points to the caller's fp */
};

struct rule {
    _Alignas(8) int32_t cfa_offset;
    int8_t fp_slot; /* the caller's fp is this many words from the CFA; 0 if fp is unchanged */
    uint8_t kind;   /* enum rule_kind */
    uint16_t start; /* in its page; the rule holds up to the next row's start */
};

/* A function may keep data this far below sp, so a copy of the stack starts there. */
#define RULES_RED_ZONE 128

#define RULES_PAGE_BITS 12
#define RULES_PAGE_BYTES (1U << RULES_PAGE_BITS)
#define RULES_ADDRESS_LIMIT (UINT64_C(1) << 47)
#define RULES_COUNT_BITS 10
#define RULES_FIRST_BITS 19
#define RULES_PER_PAGE_MAX ((1U << RULES_COUNT_BITS) - 1)
#define RULES_ROWS (1U << RULES_FIRST_BITS)
#define RULES_SLOTS 32768U
#define RULES_PROBES 16U

/* One for each process, in its shared memory. All zeros is an empty table. */
struct rule_table {
    /* rules_version(), or 0 while the table is being emptied. Rows change only then. */
    _Atomic uint64_t version;
    _Atomic uint64_t directory[RULES_SLOTS]; /* rules_entry(), or 0 */
    _Atomic struct rule rows[RULES_ROWS + RULES_PER_PAGE_MAX];
};

/* `generation` is that of the module list. `filling` counts from 1 each time the table is begun. */
static inline uint64_t rules_version(uint32_t generation, uint32_t filling)
{
    return (uint64_t)generation << 32 | filling;
}

static inline uint64_t rules_entry(uint64_t page, uint32_t first_row, uint32_t count)
{
    return (page << RULES_FIRST_BITS | first_row) << RULES_COUNT_BITS | count;
}

/* Neighbouring pages get neighbouring slots, so a library touches little of the directory. */
static inline uint32_t rules_slot(uint64_t page, uint32_t probe)
{
    uint64_t region = (page >> 12) * 0x9e3779b97f4a7c15U >> 40;
    return (uint32_t)(page + region + (uint64_t)probe * 4099) % RULES_SLOTS;
}

/* Rows are spread fairly evenly, so starting in proportion reads fewer cache lines than halving. */
static inline struct rule rules_search(const _Atomic struct rule *rows, uint32_t count,
                                       uint32_t offset)
{
    uint32_t at = count * offset / RULES_PAGE_BYTES;
    struct rule rule = atomic_load_explicit(&rows[at], memory_order_relaxed);
    while (rule.start > offset && at > 0)
        rule = atomic_load_explicit(&rows[--at], memory_order_relaxed);
    while (++at < count) {
        struct rule next = atomic_load_explicit(&rows[at], memory_order_relaxed);
        if (next.start > offset)
            break;
        rule = next;
    }
    return rule;
}

static inline struct rule rules_find(const struct rule_table *table, uint32_t generation,
                                     uint64_t pc)
{
    const struct rule missing = {.kind = RULE_MISSING};
    if (pc >= RULES_ADDRESS_LIMIT)
        return (struct rule){.kind = RULE_NONE};
    /* Pairs with the release that ends the emptying of the table. */
    uint64_t version = atomic_load_explicit(&table->version, memory_order_acquire);
    if (!version || version >> 32 != generation)
        return missing;

    uint64_t page = pc >> RULES_PAGE_BITS;
    for (uint32_t probe = 0; probe < RULES_PROBES; probe++) {
        /* Pairs with the release that publishes the page, after its rows. */
        uint64_t entry =
            atomic_load_explicit(&table->directory[rules_slot(page, probe)], memory_order_acquire);
        if (!entry)
            break;
        if (entry >> (RULES_FIRST_BITS + RULES_COUNT_BITS) != page)
            continue;
        struct rule rule = rules_search(&table->rows[(entry >> RULES_COUNT_BITS) % RULES_ROWS],
                                        entry & RULES_PER_PAGE_MAX, pc % RULES_PAGE_BYTES);
        /* Pairs with the fence that begins the emptying: a reused row shows as a new version. */
        atomic_thread_fence(memory_order_acquire);
        return atomic_load_explicit(&table->version, memory_order_relaxed) == version ? rule
                                                                                      : missing;
    }
    return missing;
}

struct rules_cursor {
    uint64_t sp;
    uint64_t fp_address; /* where fp is stored: few frames need it, so it is read late */
};

/* Moves to the caller's frame, unless the rule is of another sort or leads down the stack.
 * `load` reads a word of the stack. */
__attribute__((always_inline)) static inline bool
rules_step(struct rules_cursor *cursor, const struct rule *rule,
           uint64_t (*load)(void *stack, uint64_t address), void *stack)
{
    uint64_t cfa = 0;
    if (__builtin_expect(rule->kind == RULE_SP, 1)) {
        cfa = cursor->sp + rule->cfa_offset;
    } else if (rule->kind == RULE_FP) {
        cfa = load(stack, cursor->fp_address) + rule->cfa_offset;
    } else if (rule->kind == RULE_SP_INDIRECT) {
        cfa = load(stack, cursor->sp + rule->cfa_offset) + sizeof cfa;
    } else if (rule->kind == RULE_FP_INDIRECT) {
        cursor->fp_address = load(stack, cursor->fp_address);
        cfa = load(stack, cursor->fp_address + rule->cfa_offset);
    }
    if (cfa <= cursor->sp)
        return false;
    uint64_t saved = cfa + rule->fp_slot * sizeof cfa;
    cursor->fp_address = rule->fp_slot ? saved : cursor->fp_address;
    cursor->sp = cfa;
    return true;
}

#endif
