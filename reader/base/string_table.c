#include "base/string_table.h"

#include "base/text.h"

uint32_t string_table_add(struct string_table *table, const char *text)
{
    if (table->texts == NULL)
        arrput(table->texts, xstrdup(""));
    if (*text == '\0')
        return 0;
    char *valid = text_utf8(text);
    uint32_t id = index_find_string(&table->index, table->texts, valid, arrlenu(table->texts));
    if (id == arrlenu(table->texts))
        arrput(table->texts, valid);
    else
        free(valid);
    return id;
}

void string_table_free(struct string_table *table)
{
    for (size_t i = 0; i < arrlenu(table->texts); i++)
        free(table->texts[i]);
    arrfree(table->texts);
    index_free(&table->index);
}
