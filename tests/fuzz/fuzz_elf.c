/* Everything that the reader does with a mapped file, on one that may be damaged. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/containers.h"
#include "symbols/frame_index.h"
#include "symbols/native.h"
#include "unwind/unwind.h"

#define BIAS 0x10000000U
#define STACK 0x7000000U
#define STACK_WORDS 64
#define PROBES 48

static void unwind_from(struct unwind_space *space, uint64_t pc, const uint64_t *stack)
{
    struct wire_registers registers = {.valid = (1U << WIRE_REGISTER_COUNT) - 1};
    for (int i = 0; i < WIRE_REGISTER_COUNT; i++)
        registers.value[i] = STACK + RULES_RED_ZONE + 16;
    struct wire_native_frame *frames = NULL;
    arrput(frames, ((struct wire_native_frame){pc, STACK + RULES_RED_ZONE}));
    unwind_finish(space, &registers, (const unsigned char *)stack, STACK_WORDS * sizeof *stack,
                  &frames);
    arrfree(frames);
}

static void use(const struct binary *binary)
{
    static struct rule_table table;
    Elf *elf = binary_elf(binary);
    struct frame_index index = frame_index_read(elf);
    uint64_t unused = 0;
    uint64_t code = 0;
    frame_index_around(&index, 0, &unused, &code);
    elf_end(elf);

    struct native_symbols *symbols = native_symbols_new(binary);
    struct unwind_tables *tables = unwind_tables_new(binary);
    struct unwind_space *space = unwind_space_new(1);
    unwind_space_add(space, BIAS, 2 * BIAS, BIAS, tables);
    uint64_t stack[STACK_WORDS];
    for (size_t i = 0; i < STACK_WORDS; i++)
        stack[i] = BIAS + code + 5 * i;
    for (uint64_t i = 0; i < PROBES; i++) {
        native_names_free(native_symbols_find(symbols, code + 7 * i));
        unwind_from(space, BIAS + code + 7 * i, stack);
    }
    unwind_publish(space, &table);
    unwind_space_free(space);
    unwind_tables_free(tables);
    native_symbols_free(symbols);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("input", 0);
    if (write(fd, data, size) != (ssize_t)size)
        abort();
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct binary *binary = binary_open(path, "/input.so");
    if (binary)
        use(binary);
    binary_close(binary);
    close(fd);
    return 0;
}
