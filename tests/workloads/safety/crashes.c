/* Each of these ends the process with a signal. */
#include "case.h"

#include <sys/mman.h>

static __attribute__((noinline)) void write_to_null(void)
{
    burn(60);
    *(volatile char *)8 = 0;
}

CASE(crash_by_null_pointer)
{
    write_to_null();
}

CASE(crash_by_wild_pointer)
{
    burn(60);
    *(volatile char *)0xdeadbeefdeadbeef = 0;
}

CASE(crash_past_the_end_of_a_file)
{
    volatile char *page = mmap(NULL, 4096, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    burn(60);
    SHOW(*page);
}

CASE(crash_although_ignored)
{
    signal(SIGSEGV, SIG_IGN);
    SHOW(raise(SIGSEGV));
    write_to_null();
}

CASE(crash_although_blocked)
{
    handle(SIGSEGV, count, 0);
    mask(SIG_BLOCK, everything());
    write_to_null();
}

static void complain(int number, siginfo_t *info, void *context)
{
    SHOW(info->si_addr);
}

CASE(crash_after_a_one_shot_handler)
{
    handle(SIGSEGV, complain, SA_RESETHAND);
    write_to_null();
}

CASE(crash_by_kill)
{
    burn(60);
    kill(getpid(), SIGBUS);
    SHOW(0);
}

CASE(crash_by_abort)
{
    burn(60);
    abort();
}

CASE(crash_by_stack_overflow)
{
    burn(60);
    for (;;)
        *(volatile char *)__builtin_alloca(1024) = 0;
}
