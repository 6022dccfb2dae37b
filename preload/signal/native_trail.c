#include "signal/native_trail.h"

uint32_t trail_join(struct native_trail *trail, uint64_t fp_address, uint32_t room)
{
    const struct trail_mark *mark = &trail->marks[TRAIL_KEPT - trail->ahead];
    if (mark->fp_address != fp_address || mark->callers > room)
        return TRAIL_NO_FRAME;
    const struct trail_read *end = trail->reads + TRAIL_KEPT;
    const struct trail_read *at = end - --trail->ahead;
    for (; at < end && *(const volatile uint64_t *)at->address == at->value; at++)
        __builtin_prefetch((const void *)at[TRAIL_PREFETCHED].address);
    if (at == end)
        return mark->callers;
    trail->ahead = (uint32_t)(end - at) - 1;
    return TRAIL_NO_FRAME;
}

void trail_keep(struct native_trail *trail, uint32_t callers)
{
    uint32_t first = callers ? TRAIL_KEPT - trail->ahead : TRAIL_KEPT;
    for (uint32_t i = 1; i <= trail->fresh_count && i <= TRAIL_FRESH && first; i++) {
        uint32_t at = (trail->fresh_count - i) % TRAIL_FRESH;
        struct trail_mark mark = trail->fresh[at].mark;
        if (mark.callers != TRAIL_NO_FRAME)
            mark.callers = callers++;
        trail->reads[--first] = trail->fresh[at].read;
        trail->marks[first] = mark;
    }
    trail->ahead = TRAIL_KEPT - first;
    trail->fresh_count = 0;
}
