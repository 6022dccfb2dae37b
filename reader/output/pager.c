#include "output/pager.h"

#include "base/containers.h"
#include "output/screen.h"

void pager_free(struct pager *pager)
{
    sheet_free(&pager->sheet);
    free(pager->text);
    pager->text = NULL;
    arrfree(pager->lines);
    arrfree(pager->rows);
}

void pager_set(struct pager *pager, struct sheet sheet, size_t width)
{
    pager_free(pager);
    pager->sheet = sheet;
    size_t size;
    struct terminal terminal = {open_memstream(&pager->text, &size), width, true};
    pager->rows = sheet_draw(&sheet, &terminal);
    fclose(terminal.out);
    for (char *rest = pager->text; rest && *rest;)
        arrput(pager->lines, strsep(&rest, "\n"));
    pager_move(pager, 0);
}

void pager_move(struct pager *pager, long rows)
{
    long wanted = (long)pager->cursor + rows;
    if (wanted >= arrlen(pager->rows))
        wanted = arrlen(pager->rows) - 1;
    pager->cursor = wanted < 0 ? 0 : wanted;
}

/* The line that the cursor's row starts on; past the last if there is no row. */
static size_t cursor_line(const struct pager *pager)
{
    size_t line = 0;
    while (line < arrlenu(pager->lines) &&
           !(pager->rows && pager->lines[line] == pager->text + pager->rows[pager->cursor].offset))
        line++;
    return line;
}

void pager_draw(struct pager *pager, int first_row, int height)
{
    size_t count = arrlenu(pager->lines), cursor = cursor_line(pager);
    size_t last_wanted = pager->cursor + 1 == arrlenu(pager->rows) ? count : cursor + 2;
    if (pager->cursor == 0)
        pager->first_line = 0;
    else if (last_wanted > pager->first_line + height)
        pager->first_line = last_wanted - height;
    if (pager->first_line > cursor)
        pager->first_line = cursor;
    for (int row = 0; row < height; row++) {
        size_t line = pager->first_line + row;
        screen_put(first_row + row, line < count ? pager->lines[line] : "",
                   line < count && line == cursor);
    }
}

const struct cell *pager_cell(const struct pager *pager, const char *key)
{
    if (!pager->rows)
        return NULL;
    const struct sheet_row *row = &pager->rows[pager->cursor];
    for (size_t i = 0; i < row->table->column_count; i++) {
        const struct cell *cell = &row->table->cells[row->number * row->table->column_count + i];
        if (row->table->columns[i].key && strcmp(row->table->columns[i].key, key) == 0)
            return cell->present ? cell : NULL;
    }
    return NULL;
}
