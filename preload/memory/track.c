#include "memory/track.h"

/* `text += letter` reallocates for each letter. To record the whole block each time would take
 * time in proportion to its size, so a block is left as it was until its size has changed by this
 * fraction. That is fair only where the block would be known whether sampled or not: if it is
 * large, or if a realloc has made it at least TRACK_RESIZED_BYTES_MIN. */
#define RESIZE_IGNORED 64

void *track_new(void *block, size_t size, uint64_t weight)
{
    uint32_t id = block ? sampler_record(block, size, weight) : 0;
    if (id)
        blocks_attach(id, size >= WIRE_LARGE_BYTES);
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

bool track_resize_known(uint32_t id, const void *old, const void *block, size_t size)
{
    bool has_failed = !block && size;
    if (has_failed || (block == old && blocks_is_certain(id) && is_near(blocks_size(id), size))) {
        blocks_attach(id, blocks_is_certain(id));
        return false;
    }
    blocks_shrink(id, blocks_size(id), PAGEMAP_UNKNOWN);
    return block;
}

void track_resized_notable(const void *block, size_t size, uint64_t weight)
{
    bool is_certain = size >= TRACK_RESIZED_BYTES_MIN && !sampler_muted;
    uint32_t id = weight       ? sampler_record(block, size, weight)
                  : is_certain ? blocks_new((uintptr_t)block, size, 0)
                               : 0;
    if (id)
        blocks_attach(id, is_certain);
}
