/* x86-64, where DWARF, libunwind and the wire all number the registers alike. */
#include "unwind/arch.h"

#include <dwarf.h>
#include <stddef.h>
#include <sys/ucontext.h>

#define WORD 8
#define FP UNWIND_ARCH_FP
#define SP UNW_X86_64_RSP
#define PC UNW_X86_64_RIP
#define PLT_ENTRY_BYTES 16

struct expression {
    Dwarf_Op *ops;
    size_t count;
    Dwarf_Op storage[3];
};

/* `atoms` ends with 0. */
static bool has_form(const struct expression *expression, const uint8_t *atoms)
{
    size_t i = 0;
    while (i < expression->count && atoms[i] && expression->ops[i].atom == atoms[i])
        i++;
    return i == expression->count && !atoms[i];
}

#define HAS_FORM(expression, ...) has_form(expression, (const uint8_t[]){__VA_ARGS__, 0})

static bool read_register(Dwarf_Frame *frame, int number, struct expression *where)
{
    return dwarf_frame_register(frame, number, where->storage, &where->ops, &where->count) == 0;
}

/* How many words from the CFA a register is saved, or 0 if it is kept in another way. */
static int8_t slot_of(const struct expression *where)
{
    if (!HAS_FORM(where, DW_OP_call_frame_cfa, DW_OP_plus_uconst))
        return 0;
    int64_t offset = (int64_t)where->ops[1].number;
    if (offset % WORD || offset / WORD < INT8_MIN || offset / WORD > INT8_MAX)
        return 0;
    return (int8_t)(offset / WORD);
}

static struct rule make_rule(enum rule_kind kind, uint64_t offset)
{
    if ((int64_t)offset != (int32_t)offset)
        kind = RULE_COMPLEX;
    return (struct rule){.kind = kind, .cfa_offset = (int32_t)offset};
}

/* The linker describes a whole PLT at once: from a fixed byte of each entry, a word is pushed. */
static bool find_plt_rule(const struct expression *cfa, uint64_t address, uint64_t *end,
                          struct rule *rule)
{
    uint8_t literal = cfa->count > 4 ? cfa->ops[4].atom : 0;
    if (literal < DW_OP_lit0 || literal > DW_OP_lit15 ||
        !HAS_FORM(cfa, DW_OP_breg0 + SP, DW_OP_breg0 + PC, DW_OP_lit15, DW_OP_and, literal,
                  DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus))
        return false;
    uint64_t entry = address - address % PLT_ENTRY_BYTES;
    uint64_t pushed = entry + literal - DW_OP_lit0;
    uint64_t change = address < pushed ? pushed : entry + PLT_ENTRY_BYTES;
    if (change < *end)
        *end = change;
    *rule = make_rule(RULE_SP, cfa->ops[0].number + (address < pushed ? 0 : WORD));
    return true;
}

static struct rule cfa_rule(const struct expression *cfa, uint64_t address, uint64_t *end)
{
    const Dwarf_Op *ops = cfa->ops;
    if (HAS_FORM(cfa, DW_OP_bregx) && (ops->number == SP || ops->number == FP))
        return make_rule(ops->number == SP ? RULE_SP : RULE_FP, ops->number2);
    /* GCC's functions that realign the stack. */
    if (HAS_FORM(cfa, DW_OP_breg0 + FP, DW_OP_deref))
        return make_rule(RULE_FP_INDIRECT, ops->number);
    /* Assembly that does so, such as OpenSSL's. */
    if (HAS_FORM(cfa, DW_OP_breg0 + SP, DW_OP_deref, DW_OP_plus_uconst) && ops[2].number == WORD)
        return make_rule(RULE_SP_INDIRECT, ops->number);
    struct rule rule = {.kind = RULE_COMPLEX};
    find_plt_rule(cfa, address, end, &rule);
    return rule;
}

static bool is_kernel_signal_frame(const struct expression *cfa)
{
    return HAS_FORM(cfa, DW_OP_breg0 + SP, DW_OP_deref) &&
           cfa->ops->number == offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP]);
}

struct rule unwind_arch_rule(Dwarf_Frame *frame, uint64_t address, uint64_t *end)
{
    const struct rule complex = {.kind = RULE_COMPLEX};
    struct expression cfa;
    struct expression pc;
    struct expression fp;
    bool is_signal = false;
    if (dwarf_frame_info(frame, NULL, NULL, &is_signal) != PC || !read_register(frame, PC, &pc) ||
        !read_register(frame, FP, &fp) || dwarf_frame_cfa(frame, &cfa.ops, &cfa.count) != 0)
        return complex;
    /* libdw gives no operations both for "undefined" and, with a null list, for "unchanged". */
    if (!pc.count && pc.ops)
        return (struct rule){.kind = RULE_ROOT};
    if (is_signal)
        return is_kernel_signal_frame(&cfa) ? (struct rule){.kind = RULE_SIGNAL} : complex;
    if (slot_of(&pc) != -1)
        return complex;

    struct rule rule = cfa_rule(&cfa, address, end);
    if (rule.kind == RULE_FP_INDIRECT)
        return HAS_FORM(&fp, DW_OP_call_frame_cfa, DW_OP_breg0 + FP) && !fp.ops[1].number ? rule
                                                                                          : complex;
    rule.fp_slot = slot_of(&fp);
    return rule.kind != RULE_COMPLEX && (rule.fp_slot || !fp.ops) ? rule : complex;
}

/* At the end of a function that realigns the stack, GCC's tables still place saved registers
 * relative to fp, which is the caller's again. Such a place lies outside the frame. */
static bool was_popped(unw_cursor_t *cursor, int number, const struct wire_registers *registers)
{
    unw_save_loc_t place;
    unw_word_t cfa = 0;
    unw_get_reg(cursor, SP, &cfa);
    return number != SP && unw_get_save_loc(cursor, number, &place) == 0 &&
           place.type == UNW_SLT_MEMORY &&
           (place.u.addr < registers->value[SP] - RULES_RED_ZONE || place.u.addr >= cfa);
}

void unwind_arch_read_caller(unw_cursor_t *cursor, bool was_signal,
                             struct wire_registers *registers)
{
    const uint64_t preserved = 1U << UNW_X86_64_RBX | 1U << FP | 1U << SP | 1U << PC |
                               1U << UNW_X86_64_R12 | 1U << UNW_X86_64_R13 | 1U << UNW_X86_64_R14 |
                               1U << UNW_X86_64_R15;
    struct wire_registers caller = *registers;
    caller.valid &= preserved;
    for (int i = 0; i < WIRE_REGISTER_COUNT; i++) {
        unw_word_t value = 0;
        if ((was_signal || (preserved >> i & 1 && !was_popped(cursor, i, registers))) &&
            unw_get_reg(cursor, i, &value) == 0) {
            caller.value[i] = value;
            caller.valid |= 1U << i;
        }
    }
    *registers = caller;
}
