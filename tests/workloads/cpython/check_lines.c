/* Decodes the tables from dump_lines.py. Prints how many instructions agree, and how many not. */
#include <stdio.h>

#include "base/containers.h"
#include "symbols/python_lines.h"

int main(void)
{
    struct {
        uint32_t minor, first_line, size, count;
    } code;
    size_t outcomes[2] = {0};
    while (fread(&code, sizeof code, 1, stdin)) {
        unsigned char *table = xmalloc(code.size);
        if (fread(table, 1, code.size, stdin) != code.size)
            return 1;
        struct line_cursor cursor = {table, table + code.size, .next_line = code.first_line};
        struct python_range *ranges = python_lines_decode(cursor, code.minor, code.first_line);
        int32_t expected = (int32_t)code.first_line;
        int32_t line;
        for (uint32_t i = 0; i < code.count && fread(&line, sizeof line, 1, stdin); i++) {
            expected = line > 0 ? line : expected;
            outcomes[python_lines_find(ranges, i)->line != (uint32_t)expected]++;
        }
        arrfree(ranges);
        free(table);
    }
    printf("%zu %zu\n", outcomes[0], outcomes[1]);
    return 0;
}
