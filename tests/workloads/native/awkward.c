/* Hot loops that unwinders and symbolizers get wrong. Each counts its argument down. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define BEGIN(name) ".globl " name "; .type " name ", @function; " name ":\n"
#define END(name) ".size " name ", . - " name "\n"
#define SPIN "1: dec %rdi; jnz 1b\n"

// clang-format off
__asm__(".pushsection .text\n"
        BEGIN("no_tables") "push %rbp; mov %rdi, %rbp\n" SPIN "pop %rbp; ret\n" END("no_tables")
        /* Where its tables put the return address, there is a pointer to data. */
        BEGIN("wrong_tables") ".cfi_startproc; push %rsp\n" SPIN "pop %rax; ret; .cfi_endproc\n"
        END("wrong_tables")
        /* Its tables lead far beyond the stack. */
        BEGIN("wild_tables") ".cfi_startproc; .cfi_def_cfa_offset 0x40000000\n" SPIN
        "ret; .cfi_endproc\n" END("wild_tables")
        ".popsection");
// clang-format on

void neighbour(void)
{
    __asm__ volatile("");
}

__attribute__((noinline)) static void local_function(long count)
{
    while (count--)
        __asm__ volatile("");
}

void calls_local(long count)
{
    local_function(count);
    __asm__ volatile("");
}

/* With `name`, the code is announced in a perf map. */
void *generate(const char *name)
{
    static const unsigned char code[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
    void *page = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = name ? fopen(path, "a") : NULL;
    if (map) {
        fprintf(map, "%lx %zx %s\n", (unsigned long)page, sizeof code, name);
        fclose(map);
    }
    return page;
}
