#include "symbols/python_lines.h"

#include "base/containers.h"

struct python_range *python_lines_decode(struct line_cursor cursor, unsigned minor,
                                         uint32_t first_line)
{
    struct python_range *ranges = NULL;
    for (uint32_t start = cursor.offset; line_step(&cursor, minor);) {
        if (cursor.offset <= start)
            continue;
        start = cursor.offset;
        uint32_t line = (int32_t)cursor.line > 0 ? cursor.line : first_line;
        if (arrlenu(ranges) && arrlast(ranges).line == line)
            arrlast(ranges).end = cursor.offset;
        else
            arrput(ranges, ((struct python_range){cursor.offset, line, 0}));
    }
    arrput(ranges, ((struct python_range){UINT32_MAX, 0, 0}));
    return ranges;
}

struct python_range *python_lines_find(struct python_range *ranges, uint32_t instruction)
{
    uint64_t offset = 2 * (uint64_t)instruction;
    size_t low = 0;
    for (size_t high = arrlenu(ranges) - 1; low < high;) {
        size_t middle = (low + high) / 2;
        if (ranges[middle].end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return &ranges[low];
}
