#include "symbols/ranges.h"

#include "base/containers.h"

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left;
    const struct range *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return a->reach < b->reach ? -1 : 1;
}

void ranges_sort(struct range *ranges)
{
    size_t count = arrlenu(ranges);
    if (!count)
        return;
    for (size_t i = 0; i < count; i++)
        ranges[i].reach = i;
    qsort(ranges, count, sizeof *ranges, compare_ranges);
    uint64_t reach = 0;
    for (size_t i = 0; i < count; i++)
        ranges[i].reach = reach = ranges[i].end > reach ? ranges[i].end : reach;
}

const struct range *ranges_find(const struct range *ranges, uint64_t address)
{
    size_t low = 0;
    for (size_t high = arrlenu(ranges); low < high;) {
        size_t middle = low + (high - low) / 2;
        if (ranges[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low && ranges[low - 1].reach > address; low--)
        if (ranges[low - 1].end > address)
            return &ranges[low - 1];
    return NULL;
}
