/* What the three ways to write a sheet share. */
#ifndef PYSHIM_OUTPUT_SHEET_WRITERS_H
#define PYSHIM_OUTPUT_SHEET_WRITERS_H

#include "output/sheet.h"

static inline bool column_is_text(const struct column *column)
{
    return column->kind == COLUMN_TEXT || column->kind == COLUMN_PATH;
}

/* Never COLUMN_VALUE. */
enum column_kind sheet_column_kind(const struct sheet *sheet, const struct column *column);

void sheets_write_text(const struct sheet *sheets, size_t count, FILE *out);
void sheets_write_json(const struct sheet *sheets, size_t count, FILE *out);
void sheets_write_csv(const struct sheet *sheets, size_t count, FILE *out);

#endif
