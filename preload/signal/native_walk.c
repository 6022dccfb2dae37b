#include "signal/native_walk.h"

#include "pyshim/call_site.h"
#include "signal/arch.h"
#include "signal/guard.h"

#define WORD sizeof(uint64_t)

/* A deep stack keeps KEPT_AT_LEAF frames, and one to two times KEPT_AT_ROOT. */
#define KEPT_AT_ROOT 1024
#define KEPT_AT_LEAF (WIRE_NATIVE_MAX - 2 * KEPT_AT_ROOT)
#define OMITTED_MAX (1U << 20)

struct walker {
    struct native_state *state;
    const struct rule_table *rules;
    struct wire_registers *registers; /* of the innermost frame of the current run of calls */
};

static inline uint64_t load(uint64_t address)
{
    return *(const volatile uint64_t *)address;
}

static inline uint64_t load_noted(void *trail, uint64_t address)
{
    struct trail_read read = {address, load(address)};
    trail_note(trail, read, (struct trail_mark){0, TRAIL_NO_FRAME});
    return read.value;
}

static void forget_sites(struct native_state *state, uint32_t generation)
{
    for (uint32_t i = 0; i < state->sites_added && i < NATIVE_SITES; i++)
        state->sites[i] = (struct native_site){0};
    state->sites_added = 0;
    state->generation = generation;
    trail_forget(&state->trail);
}

/* Finds the site of `return_address`, and makes it the predicted caller of `callee`. Code without
 * rules is never remembered, since a library may yet be loaded there: it gets `scratch`. */
__attribute__((noinline)) static struct native_site *find_site(const struct walker *walker,
                                                               struct native_site *callee,
                                                               uint64_t return_address,
                                                               struct native_site *scratch)
{
    struct native_state *state = walker->state;
    uint16_t *index = &state->site_by_hash[wire_mix(0, return_address) % NATIVE_SITES];
    if (state->sites[*index].return_address != return_address) {
        struct rule rule = rules_find(walker->rules, state->generation, return_address - 1);
        rule.start = 0;
        if (rule.kind == RULE_MISSING || rule.kind == RULE_NONE || rule.kind == RULE_NO_MODULE) {
            scratch->rule = rule;
            return scratch;
        }
        *index = state->sites_added % NATIVE_SITES;
        state->sites_added =
            state->sites_added < NATIVE_SITES ? *index + 1U : *index + 1U + NATIVE_SITES;
        state->sites[*index] = (struct native_site){return_address, rule};
    }
    callee->rule.start = *index;
    return &state->sites[*index];
}

/* Makes room in a full list of frames. Returns the new count, or 0 once the walk is too long. */
__attribute__((noinline)) static uint32_t omit_middle(struct native_state *state)
{
    if (state->walk.omitted >= OMITTED_MAX)
        return 0;
    arch_copy(&state->frames[KEPT_AT_LEAF], &state->frames[KEPT_AT_LEAF + KEPT_AT_ROOT],
              KEPT_AT_ROOT * sizeof *state->frames);
    state->walk.cut_at = KEPT_AT_LEAF;
    state->walk.omitted += KEPT_AT_ROOT;
    state->walk.count = KEPT_AT_LEAF + KEPT_AT_ROOT;
    return state->walk.count;
}

/* Returns the new count, or 0. The frame is in memory before any later read can fault. */
static inline uint32_t add_frame(struct native_state *state, uint32_t count, uint64_t pc,
                                 uint64_t sp)
{
    if (__builtin_expect(count == WIRE_NATIVE_MAX, 0) && !(count = omit_middle(state)))
        return 0;
    state->frames[count++] = (struct wire_native_frame){pc, sp};
    state->walk.count = count;
    atomic_signal_fence(memory_order_seq_cst);
    return count;
}

static bool is_return_address(uint64_t address)
{
    const unsigned char *code = (const unsigned char *)address;
    return address >= RULES_PAGE_BYTES && address < RULES_ADDRESS_LIMIT &&
           (call_site_precedes(code) || call_site_is_sigreturn(code));
}

/* Whether the callers of the frame just added are those of the last walk. */
static inline bool joins_trail(struct native_state *state, struct rules_cursor cursor,
                               uint64_t return_address)
{
    struct trail_read read = {cursor.sp - WORD, return_address};
    trail_note(&state->trail, read, (struct trail_mark){cursor.fp_address, 0});
    if (!trail_meets(&state->trail, read) || state->walk.omitted)
        return false;
    uint32_t callers =
        trail_join(&state->trail, cursor.fp_address, WIRE_NATIVE_MAX - state->walk.count);
    if (callers == TRAIL_NO_FRAME)
        return false;
    state->walk.shared = (uint16_t)callers;
    state->walk.count += callers;
    return true;
}

/* Adds the callers of the last frame, and returns the kind of rule that stopped it.
 *
 * Each site predicts its caller, and the stack only confirms that. The processor can so run ahead
 * and fetch many frames at once, where a look-up would wait for each return address in turn. */
static enum rule_kind walk_calls(const struct walker *walker, struct rules_cursor *result)
{
    struct native_state *state = walker->state;
    const uint64_t *registers = walker->registers->value;
    struct rules_cursor cursor = {registers[ARCH_SP], (uint64_t)&registers[ARCH_FP]};
    struct native_site scratch = {
        .rule = rules_find(walker->rules, state->generation, registers[ARCH_PC])};
    scratch.rule.start = 0;

    struct native_site *site = &scratch;
    uint32_t count = state->walk.count;
    while (rules_step(&cursor, &site->rule, load_noted, &state->trail)) {
        uint64_t return_address = load(cursor.sp - WORD);
        struct native_site *callee = site;
        site = &state->sites[callee->rule.start];
        if (__builtin_expect(site->return_address != return_address || !return_address, 0)) {
            if (!return_address)
                return RULE_NONE;
            site = find_site(walker, callee, return_address, &scratch);
            if (site == &scratch && !is_return_address(return_address))
                return RULE_NONE;
        }
        count = add_frame(state, count, return_address - 1, cursor.sp);
        if (!count)
            return RULE_NONE;
        if (joins_trail(state, cursor, return_address))
            return RULE_ROOT;
    }
    *result = cursor;
    return site->rule.kind;
}

/* Leaves the registers that are known of the last frame, which is not the first of its run. */
static void keep_registers(const struct walker *walker, const struct rules_cursor *cursor)
{
    const struct native_state *state = walker->state;
    struct wire_registers *registers = walker->registers;
    registers->value[ARCH_FP] = load(cursor->fp_address);
    registers->value[ARCH_SP] = cursor->sp;
    registers->value[ARCH_PC] = state->frames[state->walk.count - 1].pc;
    registers->valid = 1U << ARCH_FP | 1U << ARCH_SP | 1U << ARCH_PC;
}

/* A stack is one run of calls, and one more for each signal handler that is running on it. */
static void walk_runs(void *argument)
{
    const struct walker *walker = argument;
    struct wire_walk *walk = &walker->state->walk;
    const uint64_t *registers = walker->registers->value;
    while (add_frame(walker->state, walk->count, registers[ARCH_PC], registers[ARCH_SP])) {
        uint16_t count = walk->count;
        uint32_t omitted = walk->omitted;
        struct rules_cursor cursor = {0};
        enum rule_kind kind = walk_calls(walker, &cursor);
        if (kind == RULE_SIGNAL) {
            arch_registers_of(walker->registers, (const ucontext_t *)cursor.sp);
            trail_forget(&walker->state->trail);
            continue;
        }
        if (kind == RULE_ROOT) {
            walk->end = WIRE_WALK_ROOT;
        } else if (kind == RULE_NO_MODULE) {
            walk->flags = NATIVE_LEFT_MODULES;
        } else if (kind == RULE_MISSING) {
            if (cursor.sp != registers[ARCH_SP])
                keep_registers(walker, &cursor);
            walk->end = WIRE_WALK_COLD;
        } else if (kind == RULE_COMPLEX && walk->omitted == omitted) {
            /* The reader starts where every register is known, and follows them all. */
            walk->count = count;
            walk->end = WIRE_WALK_COLD;
        }
        return;
    }
}

void native_walk(struct native_state *state, const struct rule_table *rules, uint32_t generation,
                 struct wire_registers *registers)
{
    if (state->generation != generation)
        forget_sites(state, generation);
    state->walk = (struct wire_walk){.end = WIRE_WALK_BROKEN};
    struct walker walker = {state, rules, registers};
    guard_run(walk_runs, &walker);
    if (state->walk.end == WIRE_WALK_ROOT && !state->walk.omitted)
        trail_keep(&state->trail, state->walk.shared);
    else
        trail_forget(&state->trail);
}
