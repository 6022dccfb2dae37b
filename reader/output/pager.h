/* A sheet on the screen, with a cursor that moves over the rows of its tables. */
#ifndef PYSHIM_OUTPUT_PAGER_H
#define PYSHIM_OUTPUT_PAGER_H

#include "output/sheet.h"

/* Start from {0}. */
struct pager {
    struct sheet sheet;
    char *text;
    char **lines; /* stb_ds array, into `text` */
    struct sheet_row *rows;
    size_t cursor; /* an index into `rows` */
    size_t first_line;
};

/* Takes over the sheet, in place of the one before. The cursor stays where it is. */
void pager_set(struct pager *pager, struct sheet sheet, size_t width);

void pager_move(struct pager *pager, long rows);

/* Fills `height` rows of the screen, from `first_row`. */
void pager_draw(struct pager *pager, int first_row, int height);

/* The cell with this key in the cursor's row, or NULL. */
const struct cell *pager_cell(const struct pager *pager, const char *key);

void pager_free(struct pager *pager);

#endif
