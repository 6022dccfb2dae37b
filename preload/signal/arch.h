/* All that the shim knows of the processor: x86-64. */
#ifndef PYSHIM_SIGNAL_ARCH_H
#define PYSHIM_SIGNAL_ARCH_H

#include <elf.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "pyshim/wire.h"

enum {
    ARCH_FP = 6,
    ARCH_SP = 7,
    ARCH_PC = 16,
};

#define ARCH_RESUME_FLAG 0x10000
#define ARCH_CALL_SLOT R_X86_64_JUMP_SLOT

/* Whether a relocation stores a symbol's address. */
static inline bool arch_relocation_is_address(unsigned type)
{
    return type == ARCH_CALL_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64;
}

/* Returns -errno on failure, and never touches errno or runs another library's hook. */
static inline long arch_syscall(long number, long a, long b, long c, long d)
{
    register long r10 __asm__("r10") = d;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10)
                     : "rcx", "r11", "memory");
    return number;
}

static inline void arch_copy(void *to, const void *from, size_t size)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static inline void arch_registers_of(struct wire_registers *registers, const ucontext_t *context)
{
    static const unsigned char order[WIRE_REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (int i = 0; i < WIRE_REGISTER_COUNT; i++)
        registers->value[i] = (uint64_t)context->uc_mcontext.gregs[order[i]];
    registers->valid = (1U << WIRE_REGISTER_COUNT) - 1;
}

/* Whether a signal came as a system call or a fault returned. The first leaves the return address
 * and flags in two registers, and the second sets the resume flag. */
static inline bool arch_left_kernel(const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    return (registers[REG_RCX] == registers[REG_RIP] && registers[REG_R11] == registers[REG_EFL]) ||
           registers[REG_EFL] & ARCH_RESUME_FLAG;
}

/* The registers of the function that this is inlined into, which must outlive the walk. */
__attribute__((always_inline)) static inline void
arch_registers_here(struct wire_registers *registers)
{
    __asm__ volatile("mov %%rbp, 48(%0); mov %%rsp, 56(%0); lea 0(%%rip), %%rax; mov %%rax, 128(%0)"
                     :
                     : "r"(registers->value)
                     : "rax", "memory");
    registers->valid = 1U << ARCH_FP | 1U << ARCH_SP | 1U << ARCH_PC;
}

/* Calls work(argument) and returns 1, having stored in `*resume` what arch_abandon needs. */
int arch_call(void (*work)(void *), void *argument, uintptr_t *resume);

/* Makes a signal handler's return leave the arch_call that stored `resume`, with the result 0. */
void arch_abandon(ucontext_t *context, uintptr_t resume);

#endif
