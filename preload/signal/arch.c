#include "signal/arch.h"

/* Not setjmp and longjmp: leaving the fault handler by its return restores the signal mask and
 * the alternate stack's state, and the compiler's builtins differ in their buffer's layout. */
#define PUSH(name) "push %" name "; .cfi_adjust_cfa_offset 8; .cfi_rel_offset %" name ", 0\n"
#define POP(name) "pop %" name "; .cfi_adjust_cfa_offset -8; .cfi_restore %" name "\n"

// clang-format off
__asm__(".pushsection .text\n"
        ".globl arch_call, arch_call_return; .hidden arch_call, arch_call_return\n"
        ".type arch_call, @function\n"
        "arch_call: .cfi_startproc\n"
        PUSH("rbp") PUSH("rbx") PUSH("r12") PUSH("r13") PUSH("r14") PUSH("r15")
        "sub $8, %rsp; .cfi_adjust_cfa_offset 8\n"
        "mov %rsp, (%rdx); mov %rdi, %rax; mov %rsi, %rdi; call *%rax; mov $1, %eax\n"
        "arch_call_return: add $8, %rsp; .cfi_adjust_cfa_offset -8\n"
        POP("r15") POP("r14") POP("r13") POP("r12") POP("rbx") POP("rbp")
        "ret; .cfi_endproc\n"
        ".size arch_call, . - arch_call\n"
        ".popsection");
// clang-format on

__attribute__((visibility("hidden"))) extern const char arch_call_return[];

void arch_abandon(ucontext_t *context, uintptr_t resume)
{
    context->uc_mcontext.gregs[REG_RAX] = 0;
    context->uc_mcontext.gregs[REG_RSP] = (greg_t)resume;
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)arch_call_return;
}
