/* Runs libunwind over a copied stack. Its accessors see that copy and the files, nothing else. */
#include "base/containers.h"
#include "pyshim/call_site.h"
#include "unwind/arch.h"
#include "unwind/space.h"
#include "unwind/tables.h"

/* Exported for libunwind's own ptrace and core dump helpers, but declared in no public header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t addresses, unw_word_t pc, unw_dyn_info_t *table,
                        unw_proc_info_t *info, int need_unwind_info, void *argument);

/* Ends an expression that loops. The largest real functions need a few percent of it. */
#define READS_PER_SAMPLE_MAX (1U << 21)

struct sample {
    struct wire_registers registers;    /* of the current frame */
    const struct unwind_module *module; /* that holds its code */
    uint64_t copy_address;
    const unsigned char *copy;
    size_t copy_size;
    uint32_t reads;
    bool uses_rules, has_used_rules;
};

/* Never answers UNW_ENOINFO, on which libunwind would guess from the frame pointer. */
static int find_procedure(unw_addr_space_t addresses, unw_word_t pc, unw_proc_info_t *info,
                          int need_unwind_info, void *argument)
{
    const struct unwind_module *module = ((struct sample *)argument)->module;
    const struct frame_index *index = unwind_tables_index(module->tables);
    if (!index)
        return -UNW_EINVAL;
    unw_dyn_info_t table = {
        .start_ip = pc,
        .end_ip = pc + 1,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = module->bias + index->base,
                  .table_data = module->bias + index->address,
                  .table_len = index->count * FRAME_INDEX_ENTRY_BYTES / sizeof(unw_word_t)},
    };
    return search_unwind_table(addresses, pc, &table, info, need_unwind_info, argument) < 0
               ? -UNW_EINVAL
               : 0;
}

/* libunwind frees what its own search allocated. */
static void release_procedure(unw_addr_space_t addresses, unw_proc_info_t *info, void *argument)
{
    (void)addresses, (void)info, (void)argument;
}

static int find_registered_code(unw_addr_space_t addresses, unw_word_t *list, void *argument)
{
    (void)addresses, (void)argument;
    *list = 0;
    return -UNW_ENOINFO;
}

static bool read_copy(const struct sample *sample, uint64_t address, uint64_t *value)
{
    uint64_t into = address - sample->copy_address;
    if (into >= sample->copy_size || sample->copy_size - into < sizeof *value)
        return false;
    memcpy(value, sample->copy + into, sizeof *value);
    return true;
}

static int read_memory(unw_addr_space_t addresses, unw_word_t address, unw_word_t *value, int write,
                       void *argument)
{
    (void)addresses;
    struct sample *sample = argument;
    if (write || ++sample->reads > READS_PER_SAMPLE_MAX)
        return -UNW_EINVAL;
    if (read_copy(sample, address, value))
        return 0;
    /* A segment may end inside its last word. */
    const struct unwind_module *module = sample->module;
    *value = 0;
    for (size_t size = sizeof *value; size; size /= 2)
        if (unwind_tables_read(module->tables, address - module->bias, value, size))
            return 0;
    return -UNW_EINVAL;
}

static int read_register(unw_addr_space_t addresses, unw_regnum_t number, unw_word_t *value,
                         int write, void *argument)
{
    (void)addresses;
    const struct wire_registers *registers = &((struct sample *)argument)->registers;
    if (write || number < 0 || number >= WIRE_REGISTER_COUNT || !(registers->valid >> number & 1))
        return -UNW_EBADREG;
    *value = registers->value[number];
    return 0;
}

static unw_addr_space_t addresses_of(struct unwind_space *space)
{
    static unw_accessors_t accessors = {
        .find_proc_info = find_procedure,
        .put_unwind_info = release_procedure,
        .get_dyn_info_list_addr = find_registered_code,
        .access_mem = read_memory,
        .access_reg = read_register,
    };
    if (!space->addresses && (space->addresses = unw_create_addr_space(&accessors, 0)))
        unw_set_caching_policy(space->addresses, UNW_CACHE_GLOBAL);
    return space->addresses;
}

/* The frame's own fp is taken to be stored at address 0. */
static uint64_t load(void *argument, uint64_t address)
{
    const struct sample *sample = argument;
    uint64_t value = address ? 0 : sample->registers.value[UNWIND_ARCH_FP];
    read_copy(sample, address, &value);
    return value;
}

/* Most frames of a cold sample are in pages whose rules are known, and that is 20 times as fast. */
static bool step_by_rule(struct sample *sample, const struct rule *rule)
{
    uint64_t *values = sample->registers.value;
    struct rules_cursor cursor = {values[UNW_REG_SP], 0};
    uint64_t return_address = 0;
    if (!rules_step(&cursor, rule, load, sample) ||
        !read_copy(sample, cursor.sp - sizeof return_address, &return_address) || !return_address)
        return false;
    values[UNWIND_ARCH_FP] = load(sample, cursor.fp_address);
    values[UNW_REG_SP] = cursor.sp;
    values[UNW_REG_IP] = return_address - 1;
    sample->registers.valid = 1U << UNWIND_ARCH_FP | 1U << UNW_REG_SP | 1U << UNW_REG_IP;
    sample->has_used_rules = true;
    return true;
}

/* Each step starts a cursor of its own, at an address inside the instruction: libunwind's cache
 * does not tell a return address from an interrupted one. */
static bool step_by_libunwind(struct unwind_space *space, struct sample *sample, bool *was_signal)
{
    uint64_t *values = sample->registers.value;
    uint64_t sp = values[UNW_REG_SP];
    unw_cursor_t cursor;
    if (!addresses_of(space) || unw_init_remote(&cursor, space->addresses, sample) != 0 ||
        unw_step(&cursor) <= 0)
        return false;
    bool is_signal = unw_is_signal_frame(&cursor) > 0;
    unwind_arch_read_caller(&cursor, is_signal, &sample->registers);
    /* vfork holds its return address in a register, so its frame is empty. */
    if (!is_signal && (!values[UNW_REG_IP]-- || values[UNW_REG_SP] < sp))
        return false;
    *was_signal = is_signal;
    return true;
}

/* Moves to the caller. `*was_signal` changes only on success. */
static bool step(struct unwind_space *space, struct sample *sample, bool *was_signal)
{
    uint64_t pc = sample->registers.value[UNW_REG_IP];
    const struct unwind_module *module = sample->module = unwind_space_find(space, pc);
    if (!module || !module->tables)
        return false;
    struct rule rule = unwind_tables_known_rule(module->tables, pc - module->bias);
    if (rule.kind == RULE_NONE || rule.kind == RULE_ROOT) {
        sample->has_used_rules = false; /* more registers would not help */
        return false;
    }
    if (!sample->uses_rules || !step_by_rule(sample, &rule))
        return step_by_libunwind(space, sample, was_signal);
    *was_signal = false;
    return true;
}

static bool is_root(const struct unwind_space *space, uint64_t pc)
{
    const struct unwind_module *module = unwind_space_find(space, pc);
    return module && module->tables && unwind_tables_is_root(module->tables, pc - module->bias);
}

static bool is_in_call(const struct unwind_space *space, uint64_t pc)
{
    const struct unwind_module *module = unwind_space_find(space, pc);
    unsigned char code[CALL_SITE_BEFORE];
    return module && module->tables &&
           unwind_tables_read(module->tables, pc + 1 - sizeof code - module->bias, code,
                              sizeof code) &&
           call_site_precedes(code + sizeof code);
}

/* Adds the callers of the last frame, and returns whether they reach the root. */
static bool walk(struct unwind_space *space, struct sample *sample,
                 struct wire_native_frame **frames)
{
    struct wire_native_frame frame = arrlast(*frames);
    uint64_t *values = sample->registers.value;
    values[UNW_REG_IP] = frame.pc;
    values[UNW_REG_SP] = frame.sp;
    bool is_certain = true; /* that the last frame is one, whatever its own tables say */
    for (size_t left = sample->copy_size / sizeof frame.pc;
         left && step(space, sample, &is_certain); left--) {
        frame = (struct wire_native_frame){values[UNW_REG_IP], values[UNW_REG_SP]};
        arrput(*frames, frame);
        if (unwind_space_find(space, frame.pc))
            unwind_space_meet(space, frame.pc);
    }
    if (is_root(space, frame.pc))
        return true;
    if (!is_certain && !is_in_call(space, frame.pc))
        arrsetlen(*frames, arrlenu(*frames) - 1);
    return false;
}

bool unwind_finish(struct unwind_space *space, const struct wire_registers *registers,
                   const unsigned char *copy, size_t copy_size, struct wire_native_frame **frames)
{
    size_t count = arrlenu(*frames);
    struct wire_native_frame last = arrlast(*frames);
    unwind_space_meet(space, last.pc);
    if (!registers)
        return is_root(space, last.pc);

    const struct sample start = {.registers = *registers,
                                 .copy_address = last.sp - RULES_RED_ZONE,
                                 .copy = copy,
                                 .copy_size = copy_size};
    struct sample sample = start;
    sample.uses_rules = true;
    bool is_whole = walk(space, &sample, frames);
    if (is_whole || !sample.has_used_rules)
        return is_whole;
    /* Rules follow no register but fp, and the last frame may have needed another. */
    arrsetlen(*frames, count);
    sample = start;
    return walk(space, &sample, frames);
}
