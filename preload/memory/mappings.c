/* Anonymous mappings, which can be unmapped in part. Address space that is only reserved counts
 * from when it is made writable. */
#include <string.h>
#include <sys/mman.h>

#include "memory/cpython.h"
#include "memory/families.h"
#include "memory/track.h"

#define RANGES_MAX (1U << 17) /* twice the kernel's default limit on mappings */

struct range {
    uintptr_t start, end;
    uint64_t serial;
    uint32_t block; /* 0 if it was not sampled */
    bool is_reserved;
};

/* What a system call has taken away. Once it returns another thread may be given the addresses,
 * so only the ranges that were there before it are affected. */
struct cut {
    uintptr_t start, end;
    uint64_t last_serial;
    unsigned untouched;
    bool only_reserved;
};

enum {
    FOUND_HELD = 1,
    FOUND_RESERVED = 2,
};

static struct {
    _Atomic uint64_t serial;
    size_t count;
    struct range ranges[RANGES_MAX]; /* highest first, as the kernel hands them out */
} * table;

bool mappings_open(void)
{
    if (table)
        madvise(table, sizeof *table, MADV_DONTNEED);
    else
        table = blocks_map(sizeof *table);
    return table;
}

static size_t first_below(uintptr_t end)
{
    size_t low = 0;
    for (size_t high = table->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (table->ranges[middle].start < end)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Replaces `count` ranges at `at` with those of `parts` that are not empty. Returns their number.
 */
static size_t splice(size_t at, size_t count, struct range parts[2])
{
    if (parts[0].start >= parts[0].end) {
        parts[0] = parts[1];
        parts[1].end = 0;
    }
    size_t added = (parts[0].start < parts[0].end) + (parts[1].start < parts[1].end);
    if (table->count - count + added > RANGES_MAX)
        added--;
    struct range *first = &table->ranges[at];
    memmove(first + added, first + count, (table->count - at - count) * sizeof *first);
    memcpy(first, parts, added * sizeof *first);
    table->count += added - count;
    return added;
}

static struct cut cut_of(const void *address, size_t size)
{
    uintptr_t end = ((uintptr_t)address + size + PAGE_BYTES - 1) & -(uintptr_t)PAGE_BYTES;
    return (struct cut){(uintptr_t)address, end, table->serial, PAGEMAP_UNKNOWN, false};
}

/* Returns what it found, and narrows `*cut` to the span of that. */
static unsigned remove_ranges(struct cut *cut)
{
    unsigned found = 0;
    struct cut asked = *cut;
    if (asked.start == asked.end || !blocks_lock(LOCK_MAPPINGS))
        return 0;
    for (size_t at = first_below(asked.end); at < table->count;) {
        struct range range = table->ranges[at];
        if (range.end <= asked.start)
            break;
        if (range.serial > asked.last_serial || (asked.only_reserved && !range.is_reserved)) {
            at++;
            continue;
        }
        struct range parts[2] = {range, range};
        parts[0].start = range.end < asked.end ? range.end : asked.end;
        parts[1].end = range.start > asked.start ? range.start : asked.start;
        cut->end = found ? cut->end : parts[0].start;
        cut->start = parts[1].end;
        found |= range.is_reserved ? FOUND_RESERVED : FOUND_HELD;
        if (range.block)
            blocks_shrink(range.block, parts[0].start - parts[1].end, asked.untouched);
        at += splice(at, 1, parts);
    }
    blocks_unlock(LOCK_MAPPINGS);
    return found;
}

static void add_range(const void *address, size_t size, bool is_reserved, const void *caller)
{
    struct cut span = cut_of(address, size);
    struct range parts[2] = {{span.start, span.end, .is_reserved = is_reserved}};
    size = span.end - span.start;
    remove_ranges(&span);
    uint64_t weight = is_reserved ? 0 : sampler_count(size, caller);
    parts[0].block = weight ? sampler_record(address, size, weight) : 0;
    if (!blocks_lock(LOCK_MAPPINGS))
        return;
    parts[0].serial = ++table->serial;
    splice(first_below(parts[0].end), 0, parts);
    blocks_unlock(LOCK_MAPPINGS);
}

typedef void *mmap_function(void *, size_t, int, int, int, off_t);

static mmap_function *real_mmap, *real_mmap64;
static int (*real_munmap)(void *, size_t);
static int (*real_mprotect)(void *, size_t, int);
static void *(*real_mremap)(void *, size_t, size_t, int, ...);

static void *mapped(void *address, size_t size, int protection, int flags, const void *caller)
{
    if (address == MAP_FAILED)
        return address;
    struct cut replaced = cut_of(address, size);
    if (flags & MAP_ANONYMOUS && !(flags & MAP_PRIVATE && cpython_claims_mapping(size, caller)))
        add_range(address, size, !(protection & PROT_WRITE), caller);
    else if (flags & MAP_FIXED)
        remove_ranges(&replaced);
    return address;
}

static void *hook_mmap(void *hint, size_t size, int protection, int flags, int fd, off_t offset)
{
    return mapped(real_mmap(hint, size, protection, flags, fd, offset), size, protection, flags,
                  __builtin_return_address(0));
}

static void *hook_mmap64(void *hint, size_t size, int protection, int flags, int fd, off_t offset)
{
    return mapped(real_mmap64(hint, size, protection, flags, fd, offset), size, protection, flags,
                  __builtin_return_address(0));
}

static int hook_munmap(void *address, size_t size)
{
    struct cut cut = cut_of(address, size);
    cut.untouched = blocks_untouched(address, size);
    int result = real_munmap(address, size);
    if (result == 0)
        remove_ranges(&cut);
    return result;
}

static int hook_mprotect(void *address, size_t size, int protection)
{
    struct cut cut = cut_of(address, size);
    cut.only_reserved = true;
    int result = real_mprotect(address, size, protection);
    if (result == 0 && protection & PROT_WRITE && remove_ranges(&cut))
        add_range((void *)cut.start, cut.end - cut.start, false, __builtin_return_address(0));
    return result;
}

static void *hook_mremap(void *old, size_t old_size, size_t size, int flags, void *target)
{
    struct cut cut = cut_of(old, old_size);
    void *address = real_mremap(old, old_size, size, flags, target);
    if (address == MAP_FAILED)
        return address;
    unsigned found = remove_ranges(&cut);
    struct cut replaced = cut_of(address, size);
    if (found)
        add_range(address, size, found == FOUND_RESERVED, __builtin_return_address(0));
    else
        remove_ranges(&replaced);
    return address;
}

const struct redirect mmap_family[] = {
    {"munmap", hook_munmap, &real_munmap},
    {"mremap", hook_mremap, &real_mremap},
    {"mmap", hook_mmap, &real_mmap},
    {"mmap64", hook_mmap64, &real_mmap64},
    {"mprotect", hook_mprotect, &real_mprotect},
    {0},
};
