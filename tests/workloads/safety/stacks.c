/* Small, foreign and deep stacks. */
#include "case.h"

#include <alloca.h>
#include <dlfcn.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

/* With a page below it that cannot be touched. */
static char *guarded(size_t size)
{
    char *memory = mmap(NULL, size + 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory + 4096, size, PROT_READ | PROT_WRITE);
    return memory + 4096;
}

static __attribute__((noinline)) void spin_at_the_bottom(char *bottom)
{
    volatile char *filler = alloca((char *)__builtin_frame_address(0) - bottom - 512);
    *filler = 0;
    spin(40);
    *filler = 0;
}

static void *use_up_the_stack(void *bottom)
{
    burn(30);
    spin_at_the_bottom(bottom);
    return NULL;
}

CASE(runs_on_a_32_kib_stack)
{
    pthread_t thread;
    pthread_attr_t attributes;
    char *stack = guarded(32768);
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, 32768);
    SHOW(pthread_create(&thread, &attributes, use_up_the_stack, stack));
    SHOW(join(thread));
}

static ucontext_t caller, coroutine;

static void run_coroutine(void)
{
    for (int i = 0; i < 20000; i++) {
        spin(0.001);
        swapcontext(&coroutine, &caller);
    }
    use_up_the_stack(coroutine.uc_stack.ss_sp);
    coroutine.uc_link = NULL;
}

CASE(runs_on_a_makecontext_stack)
{
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = guarded(16384), .ss_size = 16384};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, run_coroutine, 0);
    while (coroutine.uc_link)
        swapcontext(&caller, &coroutine);
}

/* Counts down and allocates, with a frame pointer that by its unwind table leads to `trap`. */
void spin_with_wild_frame(long rounds, char *trap);
__asm__(".pushsection .text; .type spin_with_wild_frame, @function\n"
        "spin_with_wild_frame: .cfi_startproc\n"
        "push %rbp; mov %rsi, %rbp; .cfi_def_cfa %rbp, 16; .cfi_offset %rbp, -16\n"
        "1: dec %rdi; jnz 1b\n"
        "mov $0x200000, %edi; call malloc@PLT; mov %rax, %rdi; call free@PLT\n"
        "pop %rbp; ret; .cfi_endproc\n"
        ".size spin_with_wild_frame, . - spin_with_wild_frame; .popsection");

static struct sigaction predecessor;

static void pass_on(int number, siginfo_t *info, void *context)
{
    calls[SIGUSR1]++;
    predecessor.sa_sigaction(number, info, context);
}

/* As a library that was loaded with RTLD_DEEPBIND would. */
static void set_handler_through_libc_itself(void)
{
    __typeof__(sigaction) *direct = dlsym(dlopen("libc.so.6", RTLD_NOW), "sigaction");
    direct(SIGSEGV, &(struct sigaction){.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO},
           &predecessor);
    spin(100);
}

static void mislead_the_walker(void *trap)
{
    for (int round = 0; round < 5; round++) {
        if (round == 1)
            signal(SIGSEGV, SIG_IGN);
        if (round == 2) {
            handle(SIGSEGV, count, SA_RESETHAND);
            handle(SIGBUS, count, SA_RESETHAND);
        }
        if (round == 3)
            set_handler_through_libc_itself();
        if (round == 4)
            mask(SIG_BLOCK, everything());
        FOR_MS (40) {
            spin_with_wild_frame(100000, trap);
            spin_with_wild_frame(100000, (char *)trap + 4096);
        }
    }
    burn(60);
}

/* The traps lie within the thread's stack, where no check of bounds can rule them out. */
static void *lay_traps(void *unused)
{
    char room[3 * 4096];
    char *trap = room + (-(size_t)room & 4095);
    mprotect(trap, 4096, PROT_NONE);
    mmap(trap + 4096, 4096, PROT_READ, MAP_SHARED | MAP_FIXED, memfd_create("empty", 0), 0);
    mislead_the_walker(trap);
    return mmap(trap, 8192, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

CASE(does_not_see_the_faults_of_a_stack_walk)
{
    join(start(lay_traps, NULL));
    SHOW(calls[SIGSEGV] + calls[SIGBUS] + calls[SIGUSR1]);
    raise(SIGSEGV);
    SHOW(calls[SIGSEGV]);
    SHOW(calls[SIGUSR1]);
}

static stack_t own;

static void show_stack(void)
{
    stack_t stack;
    SHOW(sigaltstack(NULL, &stack));
    SHOW(stack.ss_sp == own.ss_sp);
    SHOW(stack.ss_size);
    SHOW(stack.ss_flags);
}

static void burn_on_own_stack(int number, siginfo_t *info, void *context)
{
    show_stack();
    SHOW(sigaltstack(&own, NULL) ? errno : 0);
    if (own.ss_size >= 65536)
        SHOW((size_t)((char *)__builtin_frame_address(0) - (char *)own.ss_sp) < own.ss_size);
    burn(30);
}

CASE(has_its_own_alternate_stack)
{
    show_stack();
    handle(SIGUSR1, burn_on_own_stack, SA_ONSTACK);
    const size_t sizes[] = {16, 2048, 16384, 65536};
    for (int i = 0; i < 4; i++) {
        own = (stack_t){.ss_sp = guarded(sizes[i]), .ss_size = sizes[i]};
        SHOW(sigaltstack(&own, NULL) ? errno : 0);
        burn(20);
        if (sizes[i] >= 16384)
            raise(SIGUSR1);
        show_stack();
    }
    SHOW(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL));
    show_stack();
    use_up_the_stack((char *)__builtin_frame_address(0) - 8192);
}

static __attribute__((noinline)) int recurse(long depth)
{
    volatile int result = 0;
    if (depth)
        result = recurse(depth - 1);
    else
        burn(200);
    return result;
}

CASE(has_a_stack_longer_than_a_period)
{
    SHOW(recurse(100000));
}

static sigjmp_buf landing;

static void escape(int number, siginfo_t *info, void *context)
{
    siglongjmp(landing, 1);
}

static void *overflow(void *unused)
{
    own = (stack_t){.ss_sp = guarded(8192), .ss_size = 8192};
    sigaltstack(&own, NULL);
    for (volatile int i = 0; i < 10; i++)
        if (!sigsetjmp(landing, 1))
            recurse(-1);
    burn(60);
    return NULL;
}

CASE(recovers_from_stack_overflows)
{
    handle(SIGSEGV, escape, SA_ONSTACK);
    SHOW(join(start(overflow, NULL)));
}
