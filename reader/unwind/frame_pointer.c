/* A function with a frame pointer sets it, pushes up to five registers and then subtracts a
 * constant from sp. x86-64. */
#include "base/containers.h"
#include "unwind/arch.h"
#include "unwind/space.h"
#include "unwind/tables.h"

#define PROLOGUE_BYTES 96
#define PUSHES_MAX 5
#define WORD 8

/* What the first `sub $N, %rsp` of the function at `pc` subtracts, or 0. */
static uint64_t locals_size(const struct unwind_space *space, uint64_t pc)
{
    const struct unwind_module *module = unwind_space_find(space, pc);
    const struct frame_index *index =
        module && module->tables ? unwind_tables_index(module->tables) : NULL;
    if (!index)
        return 0;
    uint64_t start, end;
    frame_index_around(index, pc - module->bias, &start, &end);
    unsigned char code[PROLOGUE_BYTES + sizeof(uint32_t)] = {0};
    size_t size = pc - module->bias - start;
    size = size < PROLOGUE_BYTES ? size : PROLOGUE_BYTES;
    if (!unwind_tables_read(module->tables, start, code, size))
        return 0;
    const unsigned char *small = memmem(code, size, "\x48\x83\xec", 3);
    const unsigned char *large = memmem(code, size, "\x48\x81\xec", 3);
    uint32_t bytes = 0;
    if (large && (!small || large < small))
        memcpy(&bytes, large + 3, sizeof bytes);
    else if (small)
        bytes = small[3];
    return bytes;
}

bool unwind_finish_without_fp(struct unwind_space *space, const struct wire_registers *registers,
                              const unsigned char *copy, size_t copy_size,
                              struct wire_native_frame **frames)
{
    uint64_t first_sp = arrlast(*frames).sp;
    if (unwind_finish(space, registers, copy, copy_size, frames))
        return true;
    size_t count = arrlenu(*frames);
    struct wire_native_frame last = arrlast(*frames);
    uint64_t skipped = last.sp - first_sp;
    uint64_t lowest = last.sp + locals_size(space, last.pc);
    struct wire_registers tried = {.valid =
                                       1U << UNWIND_ARCH_FP | 1U << UNW_REG_SP | 1U << UNW_REG_IP};
    for (int pushes = 0; pushes <= PUSHES_MAX && skipped < copy_size; pushes++) {
        tried.value[UNWIND_ARCH_FP] = lowest + (uint64_t)pushes * WORD;
        if (unwind_finish(space, &tried, copy + skipped, copy_size - skipped, frames))
            return true;
        arrsetlen(*frames, count);
    }
    return false;
}
