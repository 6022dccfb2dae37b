#include "capture/heap.h"

#include <fcntl.h>
#include <stdio.h>

#include "capture/holdings.h"
#include "capture/procfs.h"
#include "pyshim/pagemap.h"
#include "pyshim/time.h"

/* Each settling reads every block. */
#define SETTLE_INTERVAL_NS (20 * TIME_MS)

/* A block is given time to be filled, and is looked at less often as it ages. */
#define LOOK_AGE_NS (20 * TIME_MS)
#define LOOK_AGE_SHARE 8
#define LOOK_NEVER UINT64_MAX
#define LOOK_PAGES (1 << 15) /* in one settling */
#define LOOK_PAGES_AT_END (1 << 19)

#define RESIDENT_STEP_SHARE 256
#define MAIN_THREAD_SERIAL 1

struct block {
    uint32_t id, holder;
    uint64_t address, size, weight;
    uint64_t time_ns, look_ns;
    int64_t held, untouched; /* as booked */
    uint32_t cut_pages;
    bool is_booked;
};

struct heap {
    struct image *image;
    struct block *blocks; /* stb_ds array */
    struct holdings holdings;
    uint64_t settled_ns;
    int64_t resident, resident_peak; /* as last written */
};

/* One settling. */
struct round {
    struct wire_memory *shared;
    uint64_t until_ns;
    bool is_last;
    int pagemap;
    int64_t pages_left;
};

static struct heap *heap_of(struct image *image)
{
    if (!image->heap) {
        image->heap = xmalloc(sizeof *image->heap);
        *image->heap = (struct heap){.image = image, .settled_ns = image->peer->hello.time_ns};
        holdings_init(&image->heap->holdings, image->recording, image->peer->hello.time_ns);
        arrput(image->recording->heaps, image->heap);
    }
    return image->heap;
}

bool heap_add(struct image *image, struct lane *lane, const struct wire_sample *sample,
              struct event *event)
{
    (void)lane;
    const struct wire_measure *measure = &sample->measure;
    struct heap *heap = heap_of(image);
    struct block block = {
        .id = measure->detail[1] % WIRE_BLOCKS_MAX,
        .address = measure->detail[0],
        .size = measure->detail[1] >> WIRE_BLOCK_SIZE_SHIFT,
        .weight = measure->value,
        .time_ns = measure->time_ns > heap->settled_ns ? measure->time_ns : heap->settled_ns,
    };
    bool is_large = block.size >= WIRE_LARGE_BYTES;
    if (!block.size || block.weight > (is_large ? block.size : 3 * (uint64_t)WIRE_STRETCH_MAX) ||
        arrlenu(heap->blocks) >= WIRE_BLOCKS_MAX)
        return false;
    block.look_ns = is_large ? block.time_ns + LOOK_AGE_NS : LOOK_NEVER;
    block.holder = holdings_holder(&heap->holdings, event);
    heap->holdings.holders[block.holder].blocks++;
    arrput(heap->blocks, block);
    return true;
}

/* Unmapped pages are untouched too, but no longer the block's. */
static int64_t untouched_bytes(const struct block *block, unsigned untouched)
{
    int64_t touched = (int64_t)(block->size * (PAGEMAP_WHOLE - untouched) / PAGEMAP_WHOLE);
    return block->held > touched ? block->held - touched : 0;
}

static unsigned look(const struct heap *heap, struct block *block, struct round *round)
{
    bool is_due = block->look_ns <= round->until_ns || round->is_last;
    if (!is_due || block->look_ns == LOOK_NEVER || round->pages_left <= 0)
        return PAGEMAP_UNKNOWN;
    if (round->pagemap < 0) {
        char path[32];
        snprintf(path, sizeof path, "/proc/%d/pagemap", heap->image->peer->pid);
        round->pagemap = open(path, O_RDONLY | O_CLOEXEC);
    }
    uint64_t pages = block->size / PAGE_BYTES, most = PAGEMAP_PROBES * PAGEMAP_PROBE_PAGES;
    round->pages_left = round->pagemap < 0 ? 0 : round->pages_left - (pages < most ? pages : most);
    unsigned untouched =
        pagemap_untouched(round->pagemap, block->address, block->size, round->shared->has_forked);
    block->look_ns = untouched
                         ? round->until_ns + (round->until_ns - block->time_ns) / LOOK_AGE_SHARE
                         : LOOK_NEVER;
    /* What was read may already have been another block's, or another image's. */
    bool is_gone = atomic_load(&round->shared->blocks[block->id].state) != WIRE_BLOCK_HELD ||
                   atomic_load(&heap->image->peer->shared->state) == SHARED_EXECUTING;
    return is_gone ? PAGEMAP_UNKNOWN : untouched;
}

static void shrink(struct heap *heap, struct block *block, uint64_t time_ns, int64_t held)
{
    int64_t untouched = block->untouched < held ? block->untouched : held;
    holdings_add(&heap->holdings, block->holder, time_ns,
                 (struct amounts){0, held - block->held, untouched - block->untouched});
    block->held = held;
    block->untouched = untouched;
}

/* Returns whether the block has ended. */
static bool settle_block(struct heap *heap, struct block *block, struct round *round)
{
    struct wire_block *news = &round->shared->blocks[block->id];
    /* Pairs with the shim's store of the state, which comes after the others. */
    unsigned state = atomic_load_explicit(&news->state, memory_order_acquire);
    bool is_freed = state != WIRE_BLOCK_HELD;
    bool is_new = !block->is_booked;
    if (is_new)
        block->held =
            (int64_t)(state == WIRE_BLOCK_BRIEF && block->size < block->weight ? block->size
                                                                               : block->weight);

    unsigned untouched = is_freed ? atomic_load(&news->untouched) : look(heap, block, round);
    int64_t before = block->untouched;
    if (untouched <= PAGEMAP_WHOLE)
        block->untouched = untouched_bytes(block, untouched);
    if (is_new)
        holdings_add(&heap->holdings, block->holder, block->time_ns,
                     (struct amounts){(int64_t)block->weight, block->held, block->untouched});
    else if (block->untouched != before)
        holdings_correct(&heap->holdings, block->holder, block->untouched - before);
    block->is_booked = true;

    uint32_t cut_pages = atomic_load(&news->cut_pages);
    uint64_t time_ns = atomic_load(&news->time_ns);
    if ((!is_freed && cut_pages <= block->cut_pages) || time_ns > round->until_ns)
        return false;
    time_ns = time_ns > block->time_ns ? time_ns : block->time_ns;
    double left = 1 - (double)cut_pages * PAGE_BYTES / (double)block->size;
    block->cut_pages = cut_pages;
    shrink(heap, block, time_ns,
           is_freed || left < 0 ? 0 : (int64_t)(left * (double)block->weight));
    if (is_freed)
        atomic_store_explicit(&news->state, WIRE_BLOCK_HELD, memory_order_release);
    return is_freed;
}

static void write_resident(struct heap *heap, uint64_t time_ns, int64_t bytes)
{
    struct image *image = heap->image;
    struct profile *profile = image->recording->profile;
    image_process(image);
    struct event event = {
        .time_ns = recording_time_ns(image->recording, time_ns),
        .value = bytes,
        .thread = profile_thread(profile, image->process_id, MAIN_THREAD_SERIAL),
        .kind = EVENT_RESIDENT,
    };
    profile->threads[event.thread].tid = image->peer->hello.pid;
    arrput(profile->events, event);
    heap->resident = bytes;
    heap->resident_peak = bytes > heap->resident_peak ? bytes : heap->resident_peak;
}

static int64_t status_bytes(const char *status, const char *name)
{
    const char *line = strstr(status, name);
    return line ? strtoll(line + strlen(name), NULL, 10) * 1024 : 0;
}

static bool exceeds(int64_t bytes, int64_t other)
{
    return bytes - other > other / RESIDENT_STEP_SHARE;
}

/* The kernel's high-water mark shows a peak between two readings. It is put where the heap's was.
 */
static void follow_resident(struct heap *heap, uint64_t until_ns)
{
    const struct peer *peer = heap->image->peer;
    char status[8192];
    if (!procfs_read(status, sizeof status, "/proc/%d/status", peer->pid) ||
        atomic_load(&peer->shared->state) == SHARED_EXECUTING)
        return;
    int64_t now = status_bytes(status, "\nVmRSS:"), peak = status_bytes(status, "\nVmHWM:");
    if (exceeds(peak, now) && exceeds(peak, heap->resident_peak))
        write_resident(
            heap, heap->holdings.highest_ns ? heap->holdings.highest_ns : heap->settled_ns, peak);
    if (now && (exceeds(now, heap->resident) || exceeds(heap->resident, now)))
        write_resident(heap, until_ns, now);
}

void heap_settle(struct image *image, uint64_t pass_ns, bool is_last)
{
    struct wire_memory *shared = &image->peer->shared->memory;
    if (!image->heap && !atomic_load(&shared->is_on))
        return;
    struct heap *heap = heap_of(image);
    if (!is_last && pass_ns < heap->settled_ns + SETTLE_INTERVAL_NS)
        return;
    struct round round = {shared, is_last ? time_now_ns(CLOCK_MONOTONIC) : pass_ns, is_last, -1,
                          is_last ? LOOK_PAGES_AT_END : LOOK_PAGES};
    size_t kept = 0;
    for (size_t i = 0; i < arrlenu(heap->blocks); i++) {
        struct block *block = &heap->blocks[i];
        if (block->time_ns <= round.until_ns && settle_block(heap, block, &round))
            heap->holdings.holders[block->holder].blocks--;
        else
            heap->blocks[kept++] = *block;
    }
    arrsetlen(heap->blocks, kept);
    if (round.pagemap >= 0)
        close(round.pagemap);
    holdings_book(&heap->holdings, atomic_load(&shared->teardown_ns));
    follow_resident(heap, round.until_ns);
    heap->settled_ns = round.until_ns;
}

void heap_end(struct image *image)
{
    struct heap *heap = image->heap;
    if (!heap)
        return;
    struct heap **heaps = image->recording->heaps;
    size_t at = 0;
    while (heaps[at] != heap)
        at++;
    arrdelswap(heaps, at);
    holdings_clean_up(&heap->holdings);
    arrfree(heap->blocks);
    free(heap);
}

void heaps_clear_profile(struct recording *recording, bool starts_file)
{
    struct copier copier = copier_clear(recording->profile);
    uint64_t now_ns = time_now_ns(CLOCK_MONOTONIC);
    for (size_t i = 0; i < arrlenu(recording->heaps); i++) {
        struct heap *heap = recording->heaps[i];
        image_process(heap->image);
        if (starts_file)
            heap->holdings.written_ns = now_ns;
        uint32_t *moved =
            holdings_carry(&heap->holdings, &copier, heap->image->process_id, starts_file);
        for (size_t b = 0; b < arrlenu(heap->blocks); b++)
            heap->blocks[b].holder = moved[heap->blocks[b].holder];
        free(moved);
        if (starts_file && heap->resident)
            write_resident(heap, now_ns, heap->resident);
    }
    copier_end(&copier);
}
