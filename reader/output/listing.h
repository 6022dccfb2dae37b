/* Annotated source and assembly, as `pyshim source` shows them. */
#ifndef PYSHIM_OUTPUT_LISTING_H
#define PYSHIM_OUTPUT_LISTING_H

#include "analysis/annotation.h"
#include "base/error.h"
#include "output/sheet.h"

/* A short listing is shown whole, and a long one around its costs. */
#define LISTING_CONTEXT_AUTO (-1)
#define LISTING_CONTEXT_ALL INT32_MAX

struct listing {
    /* stb_ds array: the chosen metric's, then those of further columns */
    struct analysis **analyses;
    const struct subject *subject;
    int32_t context;
    bool is_text;  /* for people: gaps and headings get rows of their own */
    int64_t total; /* the subject's; set by listing_add_source, which goes first */
    struct listing_file *files;
};

/* Each adds a table to the sheet. It returns false, and says what to do, if something is missing;
 * the sheet then has what could be shown without it. */
bool listing_add_source(struct listing *listing, struct sheet *sheet, struct error *error);
bool listing_add_assembly(struct listing *listing, struct sheet *sheet, struct error *error);

void listing_free(struct listing *listing);

/* The rest is shared by the two. */

struct listing_file {
    char *path;
    char *text;
    char **lines; /* stb_ds array; line 1 is entry 0. NULL if `error` says why there is none */
    struct error error;
};

/* Reads each file once. The result lasts until the next call. */
const struct listing_file *listing_file(struct listing *listing, function_id function,
                                        const char *path);

/* Fills the next cell with a line of source; for text, with its tabs expanded. */
void listing_code_cell(const struct listing *listing, struct table *table, const char *code);

/* Fills the next cell with a cost's share of the subject's total, or leaves it blank for none. */
void listing_share_cell(const struct listing *listing, struct table *table, int64_t value);

/* `shown` marks the rows that have a cost; adds their context. */
void listing_add_context(const struct listing *listing, bool *shown, size_t count);

/* For text, a row that is blank but for `text` in the column of that index. */
void listing_add_heading(const struct listing *listing, struct table *table, size_t column,
                         const char *text);

#define LISTING_GAP "..."

#endif
