#include "memory/blocks.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "memory/cpython.h"
#include "pyshim/time.h"
#include "signal/state.h"
#include "spinlock.h"

#ifndef MADV_WIPEONFORK
#define MADV_WIPEONFORK 18 /* Linux 4.14 */
#endif

#define BUCKET_BITS 16

/* A look takes some 50 microseconds. */
#define LOOK_BYTES_MIN (16U << 20)
#define LOOK_INTERVAL_NS (5 * TIME_MS)
#define LOOK_BURST 64

struct entry {
    uintptr_t address;
    uint64_t size;
    uint64_t weight;
    uint64_t brief_until; /* in its thread's count of bytes */
    uint32_t serial;      /* of that thread */
    bool is_certain;
    uint32_t next; /* in its bucket, or among the ended */
};

struct table {
    struct wire_memory *shared; /* NULL in a child, which must leave its parent's alone */
    atomic_flag locks[LOCK_COUNT];
    uint32_t used;
    uint32_t first_ended, last_ended;
    _Atomic uint64_t held_bytes;
    _Atomic uint64_t looks_paid_ns;
    uint32_t buckets[1 << BUCKET_BITS];
    struct entry entries[WIRE_BLOCKS_MAX];
};

_Atomic uint64_t blocks_filter[BLOCKS_FILTER_WORDS] __attribute__((aligned(PAGE_BYTES)));
static struct table *table;
static _Thread_local volatile bool is_locking[LOCK_COUNT];

void *blocks_map(size_t size)
{
    void *memory = (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, size, MADV_NOHUGEPAGE);
    madvise(memory, size, MADV_DONTDUMP);
    madvise(memory, size, MADV_WIPEONFORK);
    return memory;
}

bool blocks_open(void)
{
    if (table) {
        madvise(table, sizeof *table, MADV_DONTNEED);
        madvise(blocks_filter, sizeof blocks_filter, MADV_DONTNEED);
    } else if (!(table = blocks_map(sizeof *table))) {
        return false;
    }
    table->shared = &shim.shared->memory;
    return true;
}

bool blocks_are_open(void)
{
    return table && table->shared;
}

uint64_t blocks_held_bytes(void)
{
    return atomic_load_explicit(&table->held_bytes, memory_order_relaxed);
}

bool blocks_lock(enum blocks_lock lock)
{
    if (is_locking[lock] || !blocks_are_open())
        return false;
    is_locking[lock] = true;
    spinlock_take(&table->locks[lock]);
    return true;
}

void blocks_unlock(enum blocks_lock lock)
{
    spinlock_give(&table->locks[lock]);
    is_locking[lock] = false;
}

static void add_held(uint64_t bytes)
{
    atomic_store_explicit(&table->held_bytes, blocks_held_bytes() + bytes, memory_order_relaxed);
}

static uint32_t take_id(bool is_told)
{
    uint32_t id = table->first_ended;
    /* Pairs with the reader's store, after which it reads the block no more. */
    if (id && atomic_load_explicit(&table->shared->blocks[id].state, memory_order_acquire) ==
                  WIRE_BLOCK_HELD) {
        table->first_ended = table->entries[id].next;
        return id;
    }
    return table->used + 1 < (is_told ? WIRE_BLOCKS_MAX : WIRE_BLOCKS_MAX / 2) ? ++table->used : 0;
}

uint32_t blocks_new(uintptr_t address, size_t size, uint64_t weight)
{
    const struct thread *thread = this_thread;
    if (!thread || !blocks_lock(LOCK_BLOCKS))
        return 0;
    uint32_t id = take_id(weight);
    if (id) {
        table->entries[id] = (struct entry){
            address, size, weight, thread->memory.bytes + weight / 4, .serial = thread->id.serial};
        atomic_store_explicit(&table->shared->blocks[id].cut_pages, 0, memory_order_relaxed);
        add_held(weight);
    }
    blocks_unlock(LOCK_BLOCKS);
    return id;
}

/* Those that the reader has yet to see queue up behind those that can be reused at once. */
static void end(uint32_t id, bool is_told)
{
    struct entry *entry = &table->entries[id];
    add_held(-entry->weight);
    bool is_alone = !table->first_ended;
    entry->next = is_told ? 0 : table->first_ended;
    if (is_told && !is_alone)
        table->entries[table->last_ended].next = id;
    else
        table->first_ended = id;
    if (is_told || is_alone)
        table->last_ended = id;
}

void blocks_withdraw(uint32_t id)
{
    if (!blocks_lock(LOCK_BLOCKS))
        return;
    end(id, false);
    blocks_unlock(LOCK_BLOCKS);
}

static uint32_t bit_of(uintptr_t address)
{
    return (address >> BLOCKS_GRAIN_BITS) % (UINT64_C(64) * BLOCKS_FILTER_WORDS);
}

/* Blocks with the same bit share a bucket, which tells when the bit can be cleared. */
static uint32_t *bucket_of(uintptr_t address)
{
    return &table->buckets[bit_of(address) * 0x9e3779b1U >> (32 - BUCKET_BITS)];
}

static void set_bit(uint32_t bit, bool value)
{
    _Atomic uint64_t *word = &blocks_filter[bit / 64];
    uint64_t others = atomic_load_explicit(word, memory_order_relaxed) & ~(UINT64_C(1) << bit % 64);
    atomic_store_explicit(word, others | (uint64_t)value << bit % 64, memory_order_relaxed);
}

uint32_t blocks_detach(const void *block)
{
    uintptr_t address = (uintptr_t)block;
    if (!blocks_may_have(block) || !blocks_lock(LOCK_BLOCKS))
        return 0;
    uint32_t id = 0;
    bool has_others = false;
    for (uint32_t *link = bucket_of(address); *link;) {
        struct entry *entry = &table->entries[*link];
        if (entry->address == address && !id) {
            id = *link;
            *link = entry->next;
        } else {
            has_others |= bit_of(entry->address) == bit_of(address);
            link = &entry->next;
        }
    }
    if (!has_others)
        set_bit(bit_of(address), false);
    blocks_unlock(LOCK_BLOCKS);
    return id;
}

void blocks_attach(uint32_t id, bool is_certain)
{
    struct entry *entry = &table->entries[id];
    entry->is_certain = is_certain;
    /* One whose free went round the hooks. */
    uint32_t stale = blocks_detach((const void *)entry->address);
    if (stale)
        blocks_shrink(stale, blocks_size(stale), PAGEMAP_UNKNOWN);
    if (!blocks_lock(LOCK_BLOCKS))
        return;
    uint32_t *bucket = bucket_of(entry->address);
    entry->next = *bucket;
    *bucket = id;
    set_bit(bit_of(entry->address), true);
    blocks_unlock(LOCK_BLOCKS);
}

size_t blocks_size(uint32_t id)
{
    return table->entries[id].size;
}

bool blocks_is_certain(uint32_t id)
{
    return table->entries[id].is_certain;
}

static bool may_look(void)
{
    uint64_t now_ns = time_now_ns(CLOCK_MONOTONIC);
    uint64_t paid_ns = table->looks_paid_ns > now_ns ? table->looks_paid_ns : now_ns;
    if (paid_ns - now_ns > LOOK_BURST * LOOK_INTERVAL_NS)
        return false;
    table->looks_paid_ns = paid_ns + LOOK_INTERVAL_NS;
    return true;
}

unsigned blocks_untouched(const void *block, size_t size)
{
    if (size < LOOK_BYTES_MIN || !blocks_are_open() || !may_look())
        return PAGEMAP_UNKNOWN;
    long pagemap =
        arch_syscall(SYS_openat, AT_FDCWD, (long)"/proc/self/pagemap", O_RDONLY | O_CLOEXEC, 0);
    if (pagemap < 0)
        return PAGEMAP_UNKNOWN;
    int saved = errno;
    unsigned untouched =
        pagemap_untouched((int)pagemap, (uintptr_t)block, size, table->shared->has_forked);
    arch_syscall(SYS_close, pagemap, 0, 0, 0);
    errno = saved;
    return untouched;
}

static void tell(uint32_t id, size_t size, unsigned untouched, uint64_t now_ns)
{
    const struct entry *entry = &table->entries[id];
    const struct thread *thread = this_thread;
    struct wire_block *block = &table->shared->blocks[id];
    atomic_store_explicit(&block->time_ns, now_ns, memory_order_relaxed);
    if (entry->size) {
        atomic_fetch_add(&block->cut_pages, (uint32_t)(size / PAGE_BYTES));
        return;
    }
    bool is_brief =
        thread && thread->id.serial == entry->serial && thread->memory.bytes < entry->brief_until;
    atomic_store_explicit(&block->untouched, (uint16_t)untouched, memory_order_relaxed);
    atomic_store_explicit(&block->state, is_brief ? WIRE_BLOCK_BRIEF : WIRE_BLOCK_FREED,
                          memory_order_release);
}

void blocks_shrink(uint32_t id, size_t size, unsigned untouched)
{
    struct entry *entry = &table->entries[id];
    uint64_t now_ns = 0;
    if (entry->weight) {
        now_ns = time_now_ns(CLOCK_MONOTONIC);
        cpython_watch(now_ns);
    }
    if (!blocks_lock(LOCK_BLOCKS))
        return;
    entry->size -= size;
    if (entry->weight)
        tell(id, size, untouched, now_ns);
    if (!entry->size)
        end(id, entry->weight);
    blocks_unlock(LOCK_BLOCKS);
}
