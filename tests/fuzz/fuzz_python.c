/* Any bytes as a line table, as a str and as a source file. */
#include "base/containers.h"
#include "symbols/python_lines.h"
#include "symbols/python_scopes.h"
#include "symbols/python_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void decode_lines(const uint8_t *data, size_t size, unsigned minor)
{
    struct line_cursor cursor = {data, data + size, .next_line = 1};
    struct python_range *ranges = python_lines_decode(cursor, minor, 1);
    for (size_t i = 0; i + 2 < arrlenu(ranges); i++)
        if (ranges[i].end >= ranges[i + 1].end || !ranges[i].line ||
            python_lines_find(ranges, (ranges[i].end + 1) / 2) <= &ranges[i])
            abort();
    arrfree(ranges);
}

static void decode_source(const uint8_t *data, size_t size)
{
    char *bytes = xmemdup(data, size, size + 1);
    char *text = python_text_from_source(bytes, size);
    struct python_scope *scopes = python_scopes_scan(text ? text : bytes);
    for (uint32_t line = 0; line < 16; line++) {
        free(python_scopes_qualify(scopes, "f", line));
        free(python_scopes_qualify(scopes, "<lambda>", line));
    }
    arrfree(scopes);
    free(text);
    free(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (unsigned minor = 9; minor <= 11; minor++)
        decode_lines(data, size, minor);
    for (uint16_t width = 1; width <= 4; width *= 2)
        free(python_text_from_str(data, (struct wire_text){(uint16_t)(size / width), width}));
    decode_source(data, size);
    return 0;
}
