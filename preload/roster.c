#include "roster.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "hooks/signals.h"
#include "signal/arch.h"
#include "signal/dispatch.h"
#include "signal/sample.h"
#include "spinlock.h"

#define SIGNAL_STACK_BYTES (256 * 1024)

/* One private mapping. Only the pages that are used become resident. */
struct block {
    char guard[PAGE_BYTES];
    char signal_stack[SIGNAL_STACK_BYTES];
    struct block *next, *next_free;
    struct thread thread;
};

static struct {
    atomic_flag lock;
    struct block *all, *free;
    struct block *spare; /* has no ring */
    unsigned char *next_ring_page;
    size_t slot_limit;
    uint32_t serial;
} pool;

static pthread_key_t exit_key;

static struct block *block_of(struct thread *thread)
{
    return (struct block *)((char *)thread - offsetof(struct block, thread));
}

static struct block *map_block(void)
{
    struct block *block =
        (struct block *)syscall(SYS_mmap, NULL, sizeof *block, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (block == MAP_FAILED)
        return NULL;
    madvise(block, sizeof *block, MADV_NOHUGEPAGE);
    mprotect(block->guard, sizeof block->guard, PROT_NONE);
    return block;
}

/* The memfd's descriptor is long closed. Each mapping of it reaches one page into the next ring,
 * and mremap with an old size of 0 makes a new mapping that starts at that page. */
static unsigned char *map_ring(void)
{
    unsigned char *ring = (unsigned char *)syscall(SYS_mremap, pool.next_ring_page, 0,
                                                   RING_BYTES + PAGE_BYTES, MREMAP_MAYMOVE);
    if (ring == MAP_FAILED)
        return NULL;
    pool.next_ring_page = ring + RING_BYTES;
    return ring;
}

static struct block *add_block(void)
{
    uint32_t index = pool.all ? (uint32_t)(pool.all->thread.slot - shim.shared->slots) + 1 : 0;
    errno = EFBIG;
    if (index >= pool.slot_limit || (!pool.spare && !(pool.spare = map_block())))
        return NULL;
    unsigned char *ring = map_ring();
    if (!ring)
        return NULL;
    struct block *block = pool.spare;
    pool.spare = NULL;
    block->thread.slot = &shim.shared->slots[index];
    block->thread.ring =
        (struct ring_writer){.cursors = &block->thread.slot->cursors, .data = ring};
    block->next = pool.all;
    atomic_signal_fence(memory_order_release); /* a fork at any moment sees a whole list */
    pool.all = block;
    atomic_store(&shim.shared->slot_count, index + 1);
    return block;
}

static void write_end(struct thread *thread)
{
    struct wire_thread_end *end = ring_reserve(&thread->ring, WIRE_THREAD_END, sizeof *end);
    if (!end)
        return;
    end->thread = thread->id;
    end->time_ns = time_now_ns(CLOCK_MONOTONIC);
    end->cpu_ns = time_now_ns(CLOCK_THREAD_CPUTIME_ID);
    prctl(PR_GET_NAME, end->name);
    ring_commit(&thread->ring);
}

static void leave(void *unused)
{
    (void)unused;
    struct thread *thread = this_thread;
    if (!thread || getpid() != shim.pid)
        return;
    clock_end(thread);
    this_thread = NULL;
    atomic_signal_fence(memory_order_seq_cst);
    wait_thread_end(thread);
    if (thread->has_written)
        write_end(thread);
    signals_thread_end();
    atomic_store(&thread->slot->tid, 0);
    spinlock_take(&pool.lock);
    block_of(thread)->next_free = pool.free;
    pool.free = block_of(thread);
    spinlock_give(&pool.lock);
}

bool roster_enter(uintptr_t stack_top, bool is_new, bool blocked)
{
    spinlock_take(&pool.lock);
    struct block *block = pool.free;
    if (block)
        pool.free = block->next_free;
    else
        block = add_block();
    uint32_t serial = ++pool.serial;
    spinlock_give(&pool.lock);
    if (!block)
        return false;

    struct thread *thread = &block->thread;
    thread->id = (struct wire_thread){(uint32_t)arch_syscall(SYS_gettid, 0, 0, 0, 0), serial};
    thread->stack_top = stack_top;
    thread->busy = false;
    thread->has_written = false;
    thread->labels.size = 0;
    wait_thread_start(thread, is_new);
    atomic_store(&thread->slot->serial, serial);
    atomic_store(&thread->slot->tid, thread->id.tid);
    pthread_setspecific(exit_key, thread);
    signals_thread_start(block->signal_stack, sizeof block->signal_stack, blocked);
    this_thread = thread;
    errno = EAGAIN;
    return clock_start(thread, is_new);
}

void roster_wake(void)
{
    spinlock_take(&pool.lock);
    for (struct block *block = pool.all; block; block = block->next)
        clock_wake(&block->thread);
    spinlock_give(&pool.lock);
}

/* This and the next take no lock, since a signal handler may exit. The list only grows, at its
 * head. */
bool roster_has_others(void)
{
    for (const struct block *block = pool.all; block; block = block->next)
        if (&block->thread != this_thread && atomic_load(&block->thread.slot->tid))
            return true;
    return false;
}

void roster_halt_others(void)
{
    siginfo_t tick = {.si_signo = SAMPLE_SIGNAL, .si_code = SI_TIMER};
    tick.si_value.sival_ptr = &shim;
    kernel_mask(SIG_BLOCK, UINT64_MAX);
    atomic_store(&shim.halts, true);
    for (const struct block *block = pool.all; block; block = block->next)
        arch_syscall(SYS_rt_tgsigqueueinfo, shim.pid, atomic_load(&block->thread.slot->tid),
                     SAMPLE_SIGNAL, (long)&tick);
}

void roster_drop(void)
{
    /* The forking thread keeps its block, since it may be running on that signal stack. */
    struct block *own = this_thread ? block_of(this_thread) : NULL;
    this_thread = NULL;
    for (struct block *block = pool.all, *next; block; block = next) {
        next = block->next;
        syscall(SYS_munmap, block->thread.ring.data, RING_BYTES + PAGE_BYTES);
        if (block != own)
            syscall(SYS_munmap, block, sizeof *block);
    }
    if (own)
        madvise(&own->next, sizeof *own - offsetof(struct block, next), MADV_DONTNEED);
    wait_forget();
    shim.halts = false;
    pool = (__typeof__(pool)){.lock = ATOMIC_FLAG_INIT, .spare = own};
}

void roster_open(size_t slot_limit)
{
    static bool has_key;
    has_key = has_key || pthread_key_create(&exit_key, leave) == 0;
    pool.slot_limit = has_key ? slot_limit : 0;
    pool.next_ring_page = (unsigned char *)(shim.shared + 1);
}
