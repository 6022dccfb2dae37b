/* Packs the bulk of the HTML report's data. */
#include <zlib.h>

#include "base/varint.h"
#include "output/html_page.h"

void page_table_add(struct page_table *table, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        varint_append(&table->columns[i], numbers[i]);
    table->rows++;
}

json_t *page_table_finish(struct page_table *table, const char *names)
{
    uint8_t *bytes = NULL;
    for (size_t i = 0; i < PAGE_MAX_COLUMNS && table->columns[i] != NULL; i++) {
        size_t size = arrlenu(table->columns[i]);
        memcpy(arraddnptr(bytes, size), table->columns[i], size);
        arrfree(table->columns[i]);
    }
    json_t *packed = json_pack("{ss sI so}", "columns", names, "rows", (json_int_t)table->rows,
                               "packed", page_pack(bytes, arrlenu(bytes)));
    arrfree(bytes);
    return packed;
}

json_t *page_pack(const void *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uLongf deflated_size = compressBound(size);
    uint8_t *deflated = xcalloc(deflated_size + 1, 1);
    if (compress2(deflated, &deflated_size, bytes, size, Z_BEST_SPEED) != Z_OK)
        xmalloc_failed(size);
    /* A browser's atob needs no padding. */
    size_t length = (deflated_size * 8 + 5) / 6;
    char *text = xmalloc(length);
    for (size_t i = 0, bit = 0; i < length; i++, bit += 6)
        text[i] = digits[((deflated[bit / 8] << 8 | deflated[bit / 8 + 1]) >> (10 - bit % 8)) & 63];
    json_t *packed = json_stringn_nocheck(text, length);
    free(text);
    free(deflated);
    return packed;
}
