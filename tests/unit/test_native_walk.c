/* Runs seeded chains of awkward calls one instruction at a time. At each, the cold and the warm
 * walk must give exactly the calls that the processor has been seen to make. */
#include <dlfcn.h>
#include <link.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <time.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/containers.h"
#include "signal/arch.h"
#include "signal/guard.h"
#include "signal/native_walk.h"
#include "unwind/unwind.h"

#define UNINSTRUMENTED __attribute__((noinline, no_sanitize("address", "undefined", "thread")))
#define TRAP_FLAG 0x100
#define CHAIN_MAX 12
#define DEEP 50000

static struct world {
    struct binary **binaries;
    struct unwind_tables **tables;
    struct unwind_space *space;
    struct rule_table *table;
    struct native_state *state;
    uint32_t generation;
    uint64_t stack_top;
} world;

static int add_module(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size, (void)argument;
    const char *path = *info->dlpi_name ? info->dlpi_name : "/proc/self/exe";
    struct binary *binary = strchr(path, '/') ? binary_open(path, path) : binary_open_vdso();
    arrput(world.binaries, binary);
    arrput(world.tables, unwind_tables_new(binary));
    for (const ElfW(Phdr) *h = info->dlpi_phdr; h < info->dlpi_phdr + info->dlpi_phnum; h++)
        if (h->p_type == PT_LOAD && h->p_flags & PF_X)
            unwind_space_add(world.space, info->dlpi_addr + h->p_vaddr,
                             info->dlpi_addr + h->p_vaddr + h->p_memsz, info->dlpi_addr,
                             arrlast(world.tables));
    return 0;
}

static void recover(int number, siginfo_t *info, void *context)
{
    if (!guard_recover(info, context))
        signal(number, SIG_DFL);
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO};
    sigaction(number, &action, NULL);
}

static int set_up(void **unused)
{
    (void)unused;
    world = (struct world){.space = unwind_space_new(1),
                           .table = xcalloc(1, sizeof *world.table),
                           .state = xcalloc(1, sizeof *world.state),
                           .generation = 1,
                           .stack_top = (uint64_t)environ};
    return dl_iterate_phdr(add_module, NULL);
}

static int tear_down(void **unused)
{
    (void)unused;
    unwind_space_free(world.space);
    for (size_t i = 0; i < arrlenu(world.tables); i++) {
        unwind_tables_free(world.tables[i]);
        binary_close(world.binaries[i]);
    }
    arrfree(world.tables);
    arrfree(world.binaries);
    free(world.table);
    free(world.state);
    return 0;
}

static struct sample {
    struct wire_walk walk;
    bool is_whole;
    size_t count;
    struct wire_native_frame frames[2 * WIRE_NATIVE_MAX];
} sample;

/* Does what the handler and the reader do between them. */
static void take_sample(struct wire_registers registers, uint32_t generation)
{
    static unsigned char copy[WIRE_COPY_MAX];
    handle(SIGSEGV, recover);
    handle(SIGBUS, recover);
    native_walk(world.state, world.table, generation, &registers);
    size_t last_count = sample.count;
    sample.walk = world.state->walk;
    sample.is_whole = sample.walk.end == WIRE_WALK_ROOT;
    struct wire_native_frame *frames = NULL;
    for (size_t i = 0; i < sample.walk.count - sample.walk.shared; i++)
        arrput(frames, world.state->frames[i]);
    for (size_t i = last_count - sample.walk.shared; i < last_count; i++)
        arrput(frames, sample.frames[i]);
    if (frames && sample.walk.end == WIRE_WALK_COLD) {
        uint64_t sp = arrlast(frames).sp - RULES_RED_ZONE;
        size_t size = world.stack_top - sp < sizeof copy ? world.stack_top - sp : sizeof copy;
        arch_copy(copy, (void *)sp, size);
        sample.is_whole = unwind_finish(world.space, &registers, copy, size, &frames);
        unwind_publish(world.space, world.table);
    }
    for (sample.count = 0; sample.count < arrlenu(frames); sample.count++)
        sample.frames[sample.count] = frames[sample.count];
    arrfree(frames);
}

/* Samples until the handler needs the reader no more. */
static void sample_warm(struct wire_registers registers)
{
    int tries = 0;
    do
        take_sample(registers, world.generation);
    while (sample.walk.end == WIRE_WALK_COLD && ++tries < 4);
}

UNINSTRUMENTED static void sample_here(void)
{
    struct wire_registers registers;
    arch_registers_here(&registers);
    sample_warm(registers);
    __asm__ volatile("");
}

/* Each link of a chain calls the next. */
typedef void link_function(const void *chain);
#define NEXT(chain) (*(link_function *const *)(chain))((link_function *const *)(chain) + 1)
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

UNINSTRUMENTED static void plain(const void *chain)
{
    NEXT(chain);
    __asm__ volatile("" : : : "rbx", "r12", "r15");
}

UNINSTRUMENTED static void with_alloca(const void *chain)
{
    KEEP(alloca((uintptr_t)chain % 64 + 1));
    NEXT(chain);
    KEEP(chain);
}

UNINSTRUMENTED static void realigned(const void *chain)
{
    _Alignas(64) char aligned[64];
    KEEP(aligned);
    KEEP(alloca((uintptr_t)chain % 64 + 1));
    NEXT(chain);
    KEEP(aligned);
}

UNINSTRUMENTED static void through_libc(const void *chain)
{
    struct timespec now;
    /* Not the time itself: stepped slowly, the vDSO would read that again for ever. */
    KEEP(clock_getres(CLOCK_MONOTONIC, &now));
    NEXT(chain);
    KEEP(chain);
}

link_function sp_indirect, uses_red_zone, rbx_based, clobbers_fp, twin, no_tables, wrong_tables,
    ends_chain;

#define CALL_NEXT "add $8, %rdi; call *-8(%rdi)\n"
// clang-format off
__asm__(".pushsection .text\n"
        "sp_indirect: .cfi_startproc; mov %rsp, %rax; .cfi_def_cfa_register %rax\n"
        "sub $64, %rsp; and $-64, %rsp; mov %rax, 8(%rsp)\n"
        ".cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8\n" CALL_NEXT
        "mov 8(%rsp), %rsp; .cfi_def_cfa %rsp, 8; ret; .cfi_endproc\n"
        "uses_red_zone: .cfi_startproc; mov %rbp, -8(%rsp); .cfi_offset %rbp, -16; mov $1, %ebp\n"
        "mov -8(%rsp), %rbp; .cfi_restore %rbp; add $8, %rdi; jmp *-8(%rdi); .cfi_endproc\n"
        "rbx_based: .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16\n"
        "mov %rsp, %rbx; .cfi_def_cfa_register %rbx; and $-64, %rsp\n" CALL_NEXT
        "mov %rbx, %rsp; .cfi_def_cfa_register %rsp; pop %rbx; .cfi_def_cfa_offset 8\n"
        "ret; .cfi_endproc\n"
        "clobbers_fp: .cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
        "mov $1, %ebp\n" CALL_NEXT "pop %rbp; .cfi_def_cfa_offset 8; ret; .cfi_endproc\n"
        "twin: .cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
        "mov $1, %ebp\n" CALL_NEXT "pop %rbp; .cfi_def_cfa_offset 8; ret; .cfi_endproc\n"
        "no_tables: push %rbp; mov %rsp, %rbp\n" CALL_NEXT "pop %rbp; ret\n"
        "wrong_tables: .cfi_startproc; push %rdi\n" CALL_NEXT "pop %rdi; ret; .cfi_endproc\n"
        "ends_chain: .cfi_startproc; ret; .cfi_endproc\n"
        ".popsection");
// clang-format on

static struct {
    struct wire_native_frame calls[64]; /* outermost first */
    size_t depth;
    uint64_t last_pc, last_sp;
    bool stays_warm;
    size_t steps, warm, shared, wrong;
} trace;

UNINSTRUMENTED static void follow_calls(uint64_t pc, uint64_t sp)
{
    uint64_t top = *(uint64_t *)sp;
    while (trace.depth && sp >= trace.calls[trace.depth - 1].sp)
        trace.depth--;
    if (sp == trace.last_sp - 8 && top - trace.last_pc - 2 < 7 && top != pc)
        trace.calls[trace.depth++] = (struct wire_native_frame){top - 1, sp + 8};
    trace.last_pc = pc;
    trace.last_sp = sp;
}

static void judge_sample(void)
{
    bool is_true = sample.is_whole && sample.count > trace.depth;
    for (size_t i = 0; is_true && i < trace.depth; i++)
        is_true = !memcmp(&sample.frames[trace.depth - i], &trace.calls[i], sizeof *trace.calls);
    if (!is_true && trace.wrong++ < 10)
        print_error("wrong stack at plain%+ld: %zu frames, %zu calls, end %d\n",
                    (long)(trace.last_pc - (uint64_t)plain), sample.count, trace.depth,
                    sample.walk.end);
}

static void check_instruction(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    struct wire_registers registers;
    arch_registers_of(&registers, context);
    bool was_inside = trace.depth;
    follow_calls(registers.value[ARCH_PC], registers.value[ARCH_SP]);
    if (was_inside && !trace.depth)
        ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
    if (!trace.depth)
        return;
    /* Under another generation nothing is known, so libunwind walks the whole stack. */
    if (!trace.stays_warm) {
        take_sample(registers, world.generation + 1);
        judge_sample();
    }
    /* What the last sample left must not mislead one that comes many calls and returns later. */
    static unsigned seed = 1;
    trace.steps++;
    if (trace.stays_warm && (size_t)rand_r(&seed) % 1000 > trace.steps % 1000)
        return;
    sample_warm(registers);
    judge_sample();
    trace.warm += sample.walk.end == WIRE_WALK_ROOT;
    trace.shared += sample.walk.shared > 0;
}

UNINSTRUMENTED static void run_stepping(link_function *const *chain)
{
    __asm__ volatile("pushf; orl $0x100, (%%rsp); popf; nop; nop" : : : "cc", "memory");
    NEXT(chain);
    KEEP(chain);
}

static void step_through_chains(link_function *const *links, size_t link_count, bool stays_warm)
{
    unsigned seed = 20260102;
    memset(&trace, 0, sizeof trace);
    trace.stays_warm = stays_warm;
    handle(SIGTRAP, check_instruction);
    for (int round = 0; round < (stays_warm ? 200 : 12); round++) {
        link_function *chain[CHAIN_MAX + 1] = {[CHAIN_MAX] = ends_chain};
        for (int i = 0; i < CHAIN_MAX; i++)
            chain[i] = links[rand_r(&seed) % link_count];
        run_stepping(chain);
    }
    assert_true(trace.steps > 1000);
    assert_int_equal(trace.wrong, 0);
}

static void every_instruction_has_its_true_callers(void **unused)
{
    (void)unused;
    link_function *links[] = {plain,       with_alloca,   realigned,
                              sp_indirect, uses_red_zone, clobbers_fp};
    step_through_chains(links, ARRAY_SIZE(links), false);
    /* Only the few instructions that keep the CFA in a scratch register need the reader. */
    assert_true(trace.warm > trace.steps * 3 / 4);
}

static void so_it_does_through_the_loader_the_vdso_and_other_registers(void **unused)
{
    (void)unused;
    link_function *links[] = {through_libc, rbx_based, plain, with_alloca, clobbers_fp};
    step_through_chains(links, ARRAY_SIZE(links), false);
}

static void frames_shared_with_the_last_walk_are_true_too(void **unused)
{
    (void)unused;
    link_function *links[] = {plain,       with_alloca,   realigned,
                              sp_indirect, uses_red_zone, clobbers_fp};
    step_through_chains(links, ARRAY_SIZE(links), true);
    assert_true(trace.shared > trace.warm / 2);
}

UNINSTRUMENTED static void samples(const void *chain)
{
    sample_here();
    KEEP(chain);
}

static bool sample_has(link_function *function)
{
    for (size_t i = 0; i < sample.count; i++)
        if (sample.frames[i].pc - (uint64_t)function < 16)
            return true;
    return false;
}

static void sample_in_handler(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    sample_here();
    KEEP(context);
}

UNINSTRUMENTED static void raises(const void *chain)
{
    raise(SIGUSR1);
    KEEP(chain);
}

static void walks_out_of_a_signal_handler(void **unused)
{
    (void)unused;
    handle(SIGUSR1, sample_in_handler);
    link_function *chain[] = {with_alloca, clobbers_fp, raises};
    NEXT(chain);
    assert_int_equal(sample.walk.end, WIRE_WALK_ROOT);
    assert_true(sample_has(clobbers_fp));
    world.generation++;
    NEXT(chain);
    assert_int_equal(sample.walk.end, WIRE_WALK_COLD);
    assert_true(sample.is_whole && sample_has(clobbers_fp));
}

static void ends_at_code_without_true_tables(void **unused)
{
    (void)unused;
    link_function *culprits[] = {no_tables, wrong_tables};
    for (size_t i = 0; i < 2 * ARRAY_SIZE(culprits); i++) {
        link_function *chain[] = {with_alloca, culprits[i / 2], plain, samples};
        world.generation = 1 + i % 2;
        NEXT(chain);
        assert_false(sample.is_whole);
        assert_int_equal(sample.walk.end, i % 2 ? WIRE_WALK_COLD : WIRE_WALK_BROKEN);
        assert_in_range(sample.frames[sample.count - 1].pc - (uint64_t)culprits[i / 2], 0, 15);
    }
}

static void keeps_both_ends_of_a_deep_stack(void **unused)
{
    (void)unused;
    static link_function *chain[DEEP + 1];
    chain[0] = samples;
    NEXT(chain);
    size_t others = sample.count;
    uint64_t root = sample.frames[others - 1].pc;
    for (size_t i = 0; i < DEEP; i++)
        chain[i] = clobbers_fp;
    chain[DEEP] = samples;
    NEXT(chain);
    assert_int_equal(sample.walk.end, WIRE_WALK_ROOT);
    assert_int_equal(sample.count + sample.walk.omitted, others + DEEP);
    assert_int_equal(sample.frames[sample.count - 1].pc, root);
    const struct wire_native_frame *gap = &sample.frames[sample.walk.cut_at];
    assert_int_equal(gap[0].sp - gap[-1].sp, 16 * (sample.walk.omitted + 1));
}

static void notices_a_change_far_up_a_deep_stack(void **unused)
{
    (void)unused;
    enum {
        DEPTH = 3000
    };
    static link_function *chain[DEPTH + 1] = {[DEPTH] = samples};
    unsigned seed = 3;
    size_t shared = 0;
    for (int round = 0; round < 100; round++) {
        for (int i = 0; i < DEPTH; i++)
            chain[i] = clobbers_fp;
        /* Every frame stays where it was, and only one return address is another. */
        chain[round % 4 ? DEPTH - 1 : rand_r(&seed) % DEPTH] = twin;
        NEXT(chain);
        size_t leaf = 0;
        while (leaf < 10 && sample.frames[leaf].pc - (uint64_t)chain[DEPTH - 1] >= 16)
            leaf++;
        for (int i = 0; i < DEPTH; i++)
            assert_in_range(sample.frames[leaf + DEPTH - 1 - i].pc - (uint64_t)chain[i], 0, 15);
        shared += sample.walk.shared;
    }
    assert_true(shared > 100 * DEPTH / 10);
}

static void survives_a_scribbled_table(void **unused)
{
    (void)unused;
    unsigned seed = 7;
    sample_here();
    for (int round = 0; round < 1000; round++) {
        for (size_t i = 0; i < 1000; i++)
            world.table->rows[i] = (struct rule){rand_r(&seed) % 512 * 8, (int8_t)rand_r(&seed),
                                                 rand_r(&seed) % 11, rand_r(&seed) % 4096};
        for (size_t i = 0; round == 500 && i < RULES_SLOTS; i++)
            world.table->directory[i] |= world.table->directory[i] ? rand_r(&seed) >> 2 : 0;
        struct wire_registers registers;
        arch_registers_here(&registers);
        memset(world.state, 0, offsetof(struct native_state, frames));
        native_walk(world.state, world.table, world.generation, &registers);
        assert_in_range(world.state->walk.count, 1, WIRE_NATIVE_MAX);
    }
}

static enum rule_kind meet(uint64_t pc)
{
    struct wire_native_frame *frames = NULL;
    arrput(frames, ((struct wire_native_frame){pc, 0}));
    unwind_finish(world.space, NULL, NULL, 0, &frames);
    unwind_publish(world.space, world.table);
    arrfree(frames);
    return rules_find(world.table, world.generation, pc).kind;
}

static void starts_again_when_the_table_is_full(void **unused)
{
    (void)unused;
    size_t missed = 0;
    for (uint64_t page = 1; page < 3 * RULES_SLOTS; page++)
        missed += meet(page << RULES_PAGE_BITS) != RULE_NO_MODULE;
    assert_in_range(missed, 1, 10);
    sample_here();
    assert_int_equal(sample.walk.end, WIRE_WALK_ROOT);
}

static void a_library_may_be_loaded_where_there_were_no_tables(void **unused)
{
    (void)unused;
    Dl_info program;
    dladdr(plain, &program);
    uint64_t bias = UINT64_C(1) << 32;
    uint64_t pc = bias + (uint64_t)plain - (uint64_t)program.dli_fbase;
    assert_int_equal(meet(pc), RULE_NO_MODULE);
    unwind_space_add(world.space, pc, pc + 1, bias, world.tables[0]);
    unwind_publish(world.space, world.table);
    assert_int_equal(rules_find(world.table, world.generation, pc).kind, RULE_SP);
    assert_int_equal(rules_find(world.table, world.generation + 1, pc).kind, RULE_MISSING);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_instruction_has_its_true_callers),
        TEST(so_it_does_through_the_loader_the_vdso_and_other_registers),
        TEST(frames_shared_with_the_last_walk_are_true_too),
        TEST(notices_a_change_far_up_a_deep_stack),
        TEST(walks_out_of_a_signal_handler),
        TEST(ends_at_code_without_true_tables),
        TEST(keeps_both_ends_of_a_deep_stack),
        TEST(survives_a_scribbled_table),
        TEST(starts_again_when_the_table_is_full),
        TEST(a_library_may_be_loaded_where_there_were_no_tables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
