/* The alternate signal stack. A thread has only one, so ours stands in where the program has none,
 * or one too small to take a sample on top of the program's own handler. */
#include <sys/auxv.h>

#include "hooks/signal_parts.h"

HOOK_REAL(sigaltstack);

#define AUXV_MINSIGSTKSZ 51
#define HANDLERS_BYTES (16 << 10)
#define USUAL_FRAME_BYTES 4096

static _Thread_local stack_t ours;
static _Thread_local stack_t programs; /* while ours stands in */

/* The kernel's frames of the program's signal, of a sample and of a guarded fault may pile up. */
static bool is_roomy(const stack_t *stack)
{
    static size_t frame_bytes;
    if (!frame_bytes)
        frame_bytes = getauxval(AUXV_MINSIGSTKSZ) ?: USUAL_FRAME_BYTES;
    return !(stack->ss_flags & SS_DISABLE) && stack->ss_size >= HANDLERS_BYTES + 3 * frame_bytes;
}

static bool is_ours(const stack_t *stack)
{
    return ours.ss_sp && stack->ss_sp == ours.ss_sp;
}

static stack_t kernel_stack(void)
{
    stack_t stack;
    REAL(sigaltstack)(NULL, &stack);
    return stack;
}

static void stand_in_if_needed(void)
{
    stack_t current = kernel_stack();
    if (!is_roomy(&current) && REAL(sigaltstack)(&ours, NULL) == 0)
        programs = current;
}

void signal_stack_start(void *stack, size_t size)
{
    stack_t current = kernel_stack();
    stack_t given = {.ss_sp = stack, .ss_size = size};
    if (!is_ours(&current)) {
        ours = given;
        stand_in_if_needed();
    } else if (REAL(sigaltstack)(&given, NULL) == 0) {
        ours = given;
    }
}

void signal_stack_end(void)
{
    stack_t current = kernel_stack();
    if (is_ours(&current))
        REAL(sigaltstack)(&programs, NULL);
    ours.ss_sp = NULL;
}

static stack_t believed_stack(void)
{
    stack_t current = kernel_stack();
    if (!is_ours(&current))
        return current;
    stack_t believed = programs;
    if (!(believed.ss_flags & SS_DISABLE))
        believed.ss_flags |= current.ss_flags & SS_ONSTACK;
    return believed;
}

/* The kernel judges the request. No signal may land on a small stack before ours is back. */
static int set_stack(const stack_t *wanted)
{
    uint64_t mask = kernel_mask(SIG_BLOCK, ~FAULT_BITS);
    int failed = REAL(sigaltstack)(wanted, NULL);
    if (!failed && !dispatch_in_borrowed_memory())
        stand_in_if_needed();
    kernel_mask(SIG_SETMASK, mask);
    return failed;
}

HOOK int sigaltstack(const stack_t *wanted, stack_t *old)
{
    if (!ours.ss_sp)
        return REAL(sigaltstack)(wanted, old);
    stack_t before = believed_stack();
    if (wanted && set_stack(wanted))
        return -1;
    if (old)
        *old = before;
    return 0;
}
