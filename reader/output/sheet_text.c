/* Sheets as text that fits the terminal. */
#include <inttypes.h>

#include "base/containers.h"
#include "base/terminal.h"
#include "base/text.h"
#include "output/sheet_writers.h"

enum {
    GAP = 2,
    COMFORTABLE_WIDTH = 28, /* optional columns go before text is cut below this */
    NARROWEST_TEXT = 4,
    WIDEST_PADDING = 60, /* where there is no limit, a longer cell pushes its own row out */
    PROSE_WIDTH = 100,
};

#define HOT_SHARE 0.2
#define WARM_SHARE 0.05

struct layout {
    const struct terminal *terminal;
    const struct table *table;
    char **texts;   /* printable, by cell; NULL where there is nothing to show */
    size_t *widths; /* by column; 0 for one that is left out or goes below */
    size_t widest_below;
};

static char *number_text(enum column_kind kind, const struct cell *cell)
{
    switch (kind) {
    case COLUMN_TIME:
        return xstrdup(cell->number ? quantity_time(cell->number).text : "0");
    case COLUMN_BYTES:
        return xstrdup(quantity_bytes(cell->number).text);
    case COLUMN_SHARE:
        return xasprintf("%.1f%%", cell->real * 100);
    case COLUMN_REAL:
        return xasprintf("%.2f", cell->real);
    case COLUMN_ID:
        return xasprintf("%" PRId64, cell->number);
    case COLUMN_FLAG:
        return xstrdup(cell->number ? "yes" : "no");
    default:
        return xstrdup(quantity_count(cell->number).text);
    }
}

static char *cell_text(const struct sheet *sheet, const struct column *column,
                       const struct cell *cell)
{
    if (!cell->present || !column->title)
        return NULL;
    if (column_is_text(column))
        return *cell->text ? text_printable(cell->text) : NULL;
    char *text = number_text(sheet_column_kind(sheet, column), cell);
    return column->flags & COLUMN_SIGNED && *text != '-' ? reconcat(text, "+", text, NULL) : text;
}

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* The width of a row if no text is wider than `cap`. */
static size_t row_width(const struct layout *layout, size_t cap)
{
    size_t total = 0;
    for (size_t i = 0; i < layout->table->column_count; i++) {
        size_t width = layout->widths[i];
        if (width)
            total += (total ? GAP : 0) +
                     (column_is_text(&layout->table->columns[i]) && width > cap ? cap : width);
    }
    return total;
}

static void fit_columns(struct layout *layout)
{
    const struct table *table = layout->table;
    size_t room = layout->terminal->width;
    for (size_t i = table->column_count; i-- && row_width(layout, COMFORTABLE_WIDTH) > room;)
        if (table->columns[i].flags & COLUMN_OPTIONAL)
            layout->widths[i] = 0;
    size_t cap = room == SIZE_MAX ? WIDEST_PADDING : room;
    while (cap > NARROWEST_TEXT && row_width(layout, cap) > room)
        cap--;
    for (size_t i = 0; i < table->column_count; i++)
        if (column_is_text(&table->columns[i]) && layout->widths[i] > cap)
            layout->widths[i] = cap;
}

static struct layout lay_out(const struct terminal *terminal, const struct sheet *sheet,
                             const struct table *table)
{
    struct layout layout = {terminal, table, xcalloc(arrlenu(table->cells), sizeof(char *)),
                            xcalloc(table->column_count, sizeof(size_t)), 0};
    for (size_t cell = 0; cell < arrlenu(table->cells); cell++) {
        size_t i = cell % table->column_count;
        const struct column *column = &table->columns[i];
        layout.texts[cell] = cell_text(sheet, column, &table->cells[cell]);
        if (layout.texts[cell] && !(column->flags & COLUMN_BELOW))
            layout.widths[i] = larger(larger(layout.widths[i], strlen(column->title)),
                                      text_width(layout.texts[cell]));
        else if (layout.texts[cell])
            layout.widest_below = larger(layout.widest_below, text_width(layout.texts[cell]));
    }
    fit_columns(&layout);
    return layout;
}

static const char *cell_style(const struct column *column, const struct cell *cell)
{
    if (column->flags & COLUMN_HEAT && cell->real >= WARM_SHARE)
        return cell->real >= HOT_SHARE ? STYLE_HOT : STYLE_WARM;
    return column->flags & COLUMN_DIM ? STYLE_DIM : NULL;
}

/* `*spaces` are owed to the line, and are written only if text follows them. */
static void put_cell(const struct terminal *terminal, const struct column *column, size_t width,
                     const char *text, const char *style, size_t *spaces)
{
    char *fitted = text_fit(text ? text : "", terminal->width == SIZE_MAX ? SIZE_MAX : width,
                            column->kind == COLUMN_PATH ? TEXT_CUT_START : TEXT_CUT_END);
    size_t padding = larger(width, text_width(fitted)) - text_width(fitted);
    bool left = column_is_text(column);
    *spaces += left ? 0 : padding;
    if (*fitted) {
        fprintf(terminal->out, "%*s", (int)*spaces, "");
        terminal_put(terminal, style, fitted);
        *spaces = 0;
    }
    *spaces += GAP + (left ? padding : 0);
    free(fitted);
}

static void put_header(const struct layout *layout)
{
    size_t spaces = 0;
    for (size_t i = 0; i < layout->table->column_count; i++) {
        const struct column *column = &layout->table->columns[i];
        if (layout->widths[i])
            put_cell(layout->terminal, column, layout->widths[i], column->title, STYLE_DIM,
                     &spaces);
    }
    putc('\n', layout->terminal->out);
}

/* All such lines move left if one is too long to stand under the column before it. */
static void put_below(const struct layout *layout, size_t index, const char *text)
{
    const struct terminal *terminal = layout->terminal;
    size_t indent = 0, width = layout->widest_below;
    for (size_t i = 0, at = 0; i < index; i++) {
        if (!layout->widths[i])
            continue;
        indent = at;
        at += layout->widths[i] + GAP;
    }
    if (indent + width > terminal->width)
        indent = width < terminal->width ? terminal->width - width : 0;
    const struct column *column = &layout->table->columns[index];
    size_t room = terminal->width == SIZE_MAX ? 0 : terminal->width - indent;
    put_cell(terminal, column, room, text, column->flags & COLUMN_DIM ? STYLE_DIM : NULL, &indent);
    putc('\n', terminal->out);
}

static void put_row(const struct layout *layout, size_t row)
{
    const struct table *table = layout->table;
    size_t first = row * table->column_count, spaces = 0;
    for (size_t i = 0; i < table->column_count; i++)
        if (layout->widths[i])
            put_cell(layout->terminal, &table->columns[i], layout->widths[i],
                     layout->texts[first + i],
                     cell_style(&table->columns[i], &table->cells[first + i]), &spaces);
    putc('\n', layout->terminal->out);
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].flags & COLUMN_BELOW && layout->texts[first + i])
            put_below(layout, i, layout->texts[first + i]);
}

/* Wraps at spaces. A word that is wider than the terminal is cut. */
static void put_prose(const struct terminal *terminal, const char *style, const char *text)
{
    size_t room = terminal->width, used = 0;
    if (room != SIZE_MAX && room > PROSE_WIDTH)
        room = PROSE_WIDTH;
    char *printable = text_printable(text), *rest = printable;
    for (char *word; (word = strsep(&rest, " "));) {
        char *fitted = text_fit(word, terminal->width, TEXT_CUT_START);
        size_t width = text_width(fitted);
        if (used) {
            bool wraps = used + 1 + width > room;
            putc(wraps ? '\n' : ' ', terminal->out);
            used = wraps ? 0 : used + 1;
        }
        terminal_put(terminal, style, fitted);
        used += width;
        free(fitted);
    }
    putc('\n', terminal->out);
    free(printable);
}

/* Says whether it had anything to show. `rows` may be NULL. */
static bool put_table(const struct terminal *terminal, const struct sheet *sheet,
                      const struct table *table, bool after_gap, struct sheet_row **rows)
{
    struct layout layout = lay_out(terminal, sheet, table);
    bool shown = row_width(&layout, SIZE_MAX) > 0;
    if (shown) {
        fputs(after_gap ? "\n" : "", terminal->out);
        if (table->title)
            put_prose(terminal, STYLE_BOLD, table->title);
        put_header(&layout);
        for (size_t row = 0; row < table_rows(table) && !ferror(terminal->out); row++) {
            if (rows)
                arrput(*rows, ((struct sheet_row){table, row, ftell(terminal->out)}));
            put_row(&layout, row);
        }
    }
    for (size_t i = 0; i < arrlenu(table->cells); i++)
        free(layout.texts[i]);
    free(layout.texts);
    free(layout.widths);
    return shown;
}

static void put_parts(const struct terminal *terminal, const struct sheet *sheet,
                      struct sheet_row **rows)
{
    bool started = false, after_table = false;
    for (size_t i = 0; i < arrlenu(sheet->parts); i++) {
        const struct table *part = sheet->parts[i];
        if (!part->columns) {
            fputs(after_table ? "\n" : "", terminal->out);
            put_prose(terminal, NULL, part->title);
            started = true;
            after_table = false;
        } else if (put_table(terminal, sheet, part, started, rows)) {
            started = after_table = true;
        }
    }
}

struct sheet_row *sheet_draw(const struct sheet *sheet, const struct terminal *terminal)
{
    struct sheet_row *rows = NULL;
    put_parts(terminal, sheet, &rows);
    return rows;
}

void sheets_write_text(const struct sheet *sheets, size_t count, FILE *out)
{
    struct terminal terminal = terminal_of(out);
    for (size_t i = 0; i < count; i++) {
        fputs(i ? "\n" : "", out);
        if (sheets[i].group) {
            char *heading = xasprintf("== %s: %s", sheets[i].group,
                                      sheet_value(&sheets[i], sheets[i].total).text);
            put_prose(&terminal, STYLE_BOLD, heading);
            free(heading);
        }
        put_parts(&terminal, &sheets[i], NULL);
    }
}
