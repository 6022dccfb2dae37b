#include "output/sheet.h"

#include <stdarg.h>

#include "base/containers.h"
#include "output/sheet_writers.h"

struct table *sheet_table(struct sheet *sheet, const char *key, const char *title,
                          const struct column *columns, size_t column_count)
{
    struct table *table = xmalloc(sizeof *table);
    *table = (struct table){key, title ? xstrdup(title) : NULL, columns, column_count, NULL};
    arrput(sheet->parts, table);
    return table;
}

void sheet_say(struct sheet *sheet, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    sheet_table(sheet, NULL, NULL, NULL, 0)->title = xvasprintf(format, arguments);
    va_end(arguments);
}

void table_text(struct table *table, const char *text)
{
    arrput(table->cells, ((struct cell){.present = true, .text = xstrdup(text)}));
}

void table_format(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    arrput(table->cells, ((struct cell){.present = true, .text = xvasprintf(format, arguments)}));
    va_end(arguments);
}

void table_number(struct table *table, int64_t number)
{
    arrput(table->cells, ((struct cell){.present = true, .number = number}));
}

void table_nonzero(struct table *table, int64_t number)
{
    arrput(table->cells, ((struct cell){.present = number != 0, .number = number}));
}

void table_real(struct table *table, double real)
{
    arrput(table->cells, ((struct cell){.present = true, .real = real}));
}

void table_share(struct table *table, int64_t part, int64_t whole)
{
    if (whole)
        table_real(table, (double)part / (double)whole);
    else
        table_blank(table);
}

void table_blank(struct table *table)
{
    arrput(table->cells, (struct cell){0});
}

size_t table_rows(const struct table *table)
{
    return table->column_count ? arrlenu(table->cells) / table->column_count : 0;
}

enum column_kind sheet_column_kind(const struct sheet *sheet, const struct column *column)
{
    if (column->kind != COLUMN_VALUE)
        return column->kind;
    return sheet->metric->unit == UNIT_NS ? COLUMN_TIME : COLUMN_BYTES;
}

struct quantity sheet_value(const struct sheet *sheet, int64_t value)
{
    return sheet->metric->unit == UNIT_NS ? quantity_time(value) : quantity_bytes(value);
}

void sheets_write(const struct sheet *sheets, size_t count, enum sheet_format format, FILE *out)
{
    if (format == SHEET_TEXT)
        sheets_write_text(sheets, count, out);
    else if (format == SHEET_JSON)
        sheets_write_json(sheets, count, out);
    else
        sheets_write_csv(sheets, count, out);
}

void sheet_free(struct sheet *sheet)
{
    for (size_t i = 0; i < arrlenu(sheet->parts); i++) {
        struct table *table = sheet->parts[i];
        for (size_t cell = 0; cell < arrlenu(table->cells); cell++)
            if (column_is_text(&table->columns[cell % table->column_count]))
                free(table->cells[cell].text);
        arrfree(table->cells);
        free(table->title);
        free(table);
    }
    arrfree(sheet->parts);
}
