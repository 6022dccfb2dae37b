/* Sheets as JSON and CSV. */
#include <inttypes.h>

#include "base/containers.h"
#include "base/json.h"
#include "output/sheet_writers.h"

#define JSON_STYLE (JSON_ENCODE_ANY | JSON_REAL_PRECISION(6))

/* To be freed. */
static char *column_key(const struct sheet *sheet, const struct column *column)
{
    enum column_kind kind = sheet_column_kind(sheet, column);
    const char *unit = kind == COLUMN_TIME ? "_ns" : kind == COLUMN_BYTES ? "_bytes" : "";
    return concat(column->key, unit, NULL);
}

static bool column_is_real(const struct column *column)
{
    return column->kind == COLUMN_SHARE || column->kind == COLUMN_REAL;
}

static json_t *cell_json(const struct column *column, const struct cell *cell)
{
    if (!cell->present)
        return json_null();
    if (column_is_text(column))
        return json_of_text(cell->text);
    if (column_is_real(column))
        return json_real(cell->real);
    return column->kind == COLUMN_FLAG ? json_boolean(cell->number) : json_integer(cell->number);
}

static void put_json(const char *before, json_t *value, FILE *out)
{
    fputs(before, out);
    json_dumpf(value, out, JSON_STYLE);
    json_decref(value);
}

/* A row at a time, so that memory does not double. */
static void put_json_table(const struct sheet *sheet, const struct table *table, FILE *out)
{
    fprintf(out, ",\n\"%s\": [", table->key);
    for (size_t row = 0; row < table_rows(table) && !ferror(out); row++) {
        json_t *object = json_object();
        for (size_t i = 0; i < table->column_count; i++) {
            const struct column *column = &table->columns[i];
            if (!column->key)
                continue;
            char *key = column_key(sheet, column);
            json_object_set_new(object, key,
                                cell_json(column, &table->cells[row * table->column_count + i]));
            free(key);
        }
        put_json(row ? ",\n  " : "\n  ", object, out);
    }
    fputs("\n]", out);
}

static void put_json_sheet(const struct sheet *sheet, FILE *out)
{
    put_json("{\"view\": ", json_string(sheet->view), out);
    put_json(", \"metric\": ", json_string(sheet->metric->name), out);
    if (sheet->group)
        put_json(", \"group\": ", json_of_text(sheet->group), out);
    put_json(sheet->metric->unit == UNIT_NS ? ", \"total_ns\": " : ", \"total_bytes\": ",
             json_integer(sheet->total), out);
    json_t *notes = json_array();
    for (size_t i = 0; i < arrlenu(sheet->parts); i++) {
        if (sheet->parts[i]->key)
            put_json_table(sheet, sheet->parts[i], out);
        else if (!sheet->parts[i]->columns)
            json_array_append_new(notes, json_of_text(sheet->parts[i]->title));
    }
    put_json(",\n\"notes\": ", notes, out);
    fputs("}", out);
}

void sheets_write_json(const struct sheet *sheets, size_t count, FILE *out)
{
    bool grouped = count != 1 || sheets->group;
    fputs(grouped ? "{\"groups\": [\n" : "", out);
    for (size_t i = 0; i < count; i++) {
        fputs(i ? ",\n" : "", out);
        put_json_sheet(&sheets[i], out);
    }
    fputs(grouped ? "\n]}\n" : "\n", out);
}

/* A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. */
static void put_csv_text(const char *text, FILE *out)
{
    char *printable = text_printable(text);
    char first = printable[strspn(printable, " ")];
    fputs(first && strchr("=+-@", first) ? "\"'" : "\"", out);
    for (const char *at = printable; *at; at++) {
        if (*at == '"')
            putc('"', out);
        putc(*at, out);
    }
    putc('"', out);
    free(printable);
}

static void put_csv_cell(const struct column *column, const struct cell *cell, FILE *out)
{
    if (!cell->present)
        return;
    if (column_is_text(column))
        put_csv_text(cell->text, out);
    else if (column_is_real(column))
        fprintf(out, "%.6f", cell->real);
    else if (column->kind == COLUMN_FLAG)
        fputs(cell->number ? "true" : "false", out);
    else
        fprintf(out, "%" PRId64, cell->number);
}

/* CSV has one header: that of all the tables together. */
struct csv_layout {
    char **keys;
    bool several_tables;
};

static size_t find_key(struct csv_layout *layout, const struct sheet *sheet,
                       const struct column *column)
{
    char *key = column_key(sheet, column);
    for (size_t i = 0; i < arrlenu(layout->keys); i++) {
        if (strcmp(layout->keys[i], key) == 0) {
            free(key);
            return i;
        }
    }
    arrput(layout->keys, key);
    return arrlenu(layout->keys) - 1;
}

static void add_to_layout(struct csv_layout *layout, const struct sheet *sheet)
{
    size_t tables = 0;
    for (size_t i = 0; i < arrlenu(sheet->parts); i++) {
        const struct table *table = sheet->parts[i];
        tables += table->key != NULL;
        for (size_t column = 0; table->key && column < table->column_count; column++)
            if (table->columns[column].key)
                find_key(layout, sheet, &table->columns[column]);
    }
    layout->several_tables |= tables > 1;
}

static void put_csv_table(struct csv_layout *layout, const struct sheet *sheet,
                          const struct table *table, FILE *out)
{
    size_t width = arrlenu(layout->keys);
    const struct column **columns = xcalloc(width, sizeof(const struct column *));
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].key)
            columns[find_key(layout, sheet, &table->columns[i])] = &table->columns[i];
    for (size_t row = 0; row < table_rows(table) && !ferror(out); row++) {
        const struct cell *cells = &table->cells[row * table->column_count];
        if (sheet->group) {
            put_csv_text(sheet->group, out);
            putc(',', out);
        }
        if (layout->several_tables)
            fprintf(out, "%s,", table->key);
        for (size_t i = 0; i < width; i++) {
            if (columns[i])
                put_csv_cell(columns[i], &cells[columns[i] - table->columns], out);
            putc(i + 1 < width ? ',' : '\n', out);
        }
    }
    free(columns);
}

void sheets_write_csv(const struct sheet *sheets, size_t count, FILE *out)
{
    struct csv_layout layout = {0};
    for (size_t i = 0; i < count; i++)
        add_to_layout(&layout, &sheets[i]);
    fputs(count && sheets->group ? "group," : "", out);
    fputs(layout.several_tables ? "table," : "", out);
    for (size_t i = 0; i < arrlenu(layout.keys); i++)
        fprintf(out, "%s%c", layout.keys[i], i + 1 < arrlenu(layout.keys) ? ',' : '\n');
    for (size_t i = 0; i < count; i++)
        for (size_t part = 0; part < arrlenu(sheets[i].parts); part++)
            if (sheets[i].parts[part]->key)
                put_csv_table(&layout, &sheets[i], sheets[i].parts[part], out);
    for (size_t i = 0; i < arrlenu(layout.keys); i++)
        free(layout.keys[i]);
    arrfree(layout.keys);
}
