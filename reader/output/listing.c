#include "output/listing.h"

#include "base/containers.h"
#include "symbols/source_text.h"

#define WHOLE_ROWS_MAX 100
#define AUTO_CONTEXT_ROWS 4
#define TAB_COLUMNS 4

const struct listing_file *listing_file(struct listing *listing, function_id function,
                                        const char *path)
{
    for (size_t i = arrlenu(listing->files); i--;)
        if (strcmp(listing->files[i].path, path) == 0)
            return &listing->files[i];
    struct listing_file file = {.path = xstrdup(path)};
    file.text = source_text_find(listing->analyses[0]->profile, function, path,
                                 listing->analyses[0]->query.source_dirs, &file.error);
    for (char *rest = file.text; rest && (*rest || !file.lines);)
        arrput(file.lines, strsep(&rest, "\n"));
    arrput(listing->files, file);
    return &arrlast(listing->files);
}

void listing_free(struct listing *listing)
{
    for (size_t i = 0; i < arrlenu(listing->files); i++) {
        free(listing->files[i].path);
        free(listing->files[i].text);
        arrfree(listing->files[i].lines);
    }
    arrfree(listing->files);
}

void listing_code_cell(const struct listing *listing, struct table *table, const char *code)
{
    char *expanded = NULL;
    for (; *code; code++) {
        bool is_tab = listing->is_text && *code == '\t';
        do
            arrput(expanded, is_tab ? ' ' : *code);
        while (is_tab && arrlenu(expanded) % TAB_COLUMNS);
    }
    arrput(expanded, '\0');
    table_text(table, expanded);
    arrfree(expanded);
}

void listing_share_cell(const struct listing *listing, struct table *table, int64_t value)
{
    if (value)
        table_share(table, value, listing->total);
    else
        table_blank(table);
}

void listing_add_context(const struct listing *listing, bool *shown, size_t count)
{
    size_t context = listing->context;
    if (listing->context == LISTING_CONTEXT_AUTO)
        context = count <= WHOLE_ROWS_MAX ? count : AUTO_CONTEXT_ROWS;
    for (size_t i = 0, filled = 0, reach = 0; i < count; i++) {
        if (shown[i]) {
            for (size_t back = i; back > filled && i - back < context; back--)
                shown[back - 1] = true;
            filled = i + 1;
            reach = filled + context;
        }
        shown[i] = i < reach;
    }
}

void listing_add_heading(const struct listing *listing, struct table *table, size_t column,
                         const char *text)
{
    for (size_t i = 0; listing->is_text && i < table->column_count; i++) {
        if (i == column)
            listing_code_cell(listing, table, text);
        else
            table_blank(table);
    }
}
