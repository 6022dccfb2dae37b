#include "memory/track.h"

/* `text += letter` reallocates for each letter. To record the whole block each time would take
 * time in proportion to its size, so one this large is remembered even if it is not sampled, and
 * is left as it was until its size has changed by this fraction. */
#define RESIZED_BYTES_MIN 8192
#define RESIZE_IGNORED 64

void *track_new(void *block, size_t size, uint64_t weight)
{
    uint32_t id = block ? sampler_record(block, size, weight) : 0;
    if (id)
        blocks_attach(id);
    return block;
}

void track_free(const void *block)
{
    uint32_t id = blocks_detach(block);
    if (id)
        blocks_shrink(id, blocks_size(id), blocks_untouched(block, blocks_size(id)));
}

static bool is_near(size_t size, size_t other)
{
    return (size > other ? size - other : other - size) < size / RESIZE_IGNORED;
}

uint64_t track_resize(uint32_t id, const void *old, void *block, size_t size, const void *caller)
{
    bool has_failed = !block && size;
    if (id && (has_failed || (block == old && is_near(blocks_size(id), size)))) {
        blocks_attach(id);
        return 0;
    }
    if (id)
        blocks_shrink(id, blocks_size(id), PAGEMAP_UNKNOWN);
    if (!block)
        return 0;
    uint64_t weight = sampler_skips(size) ? 0 : sampler_weigh(size, caller);
    if (!weight && size >= RESIZED_BYTES_MIN && block == old && !sampler_muted &&
        (id = blocks_new((uintptr_t)block, size, 0)))
        blocks_attach(id);
    return weight;
}
