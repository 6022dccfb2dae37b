/* What a view produces: tables and sentences, written as text, JSON or CSV. */
#ifndef PYSHIM_OUTPUT_SHEET_H
#define PYSHIM_OUTPUT_SHEET_H

#include <stdio.h>

#include "analysis/metric.h"
#include "base/quantity.h"
#include "base/terminal.h"

enum column_kind {
    COLUMN_TEXT, /* cut at its end if the terminal is narrow */
    COLUMN_PATH, /* cut at its start */
    COLUMN_COUNT,
    COLUMN_ID,    /* a number shown without separators */
    COLUMN_TIME,  /* nanoseconds; its key gains "_ns" */
    COLUMN_BYTES, /* its key gains "_bytes" */
    COLUMN_VALUE, /* one of those two, by the sheet's metric */
    COLUMN_SHARE, /* a fraction, shown as a percentage */
    COLUMN_REAL,
    COLUMN_FLAG,
};

enum column_flag {
    COLUMN_SIGNED = 1,   /* shown with its sign */
    COLUMN_OPTIONAL = 2, /* left out of text that would not fit */
    COLUMN_BELOW = 4,    /* in text, a line of its own under the column before it */
    COLUMN_DIM = 8,
    COLUMN_HEAT = 16, /* a share, coloured when it is large */
};

/* In text, a column with no cell that has a value is left out. */
struct column {
    const char *key;   /* in JSON and CSV; NULL leaves it out of them */
    const char *title; /* in text; NULL leaves it out of that */
    enum column_kind kind;
    unsigned flags;
};

struct cell {
    bool present;
    union {
        char *text;
        int64_t number;
        double real;
    };
};

/* A table, or a sentence if it has no columns. */
struct table {
    const char *key; /* in JSON; a view's only table is "rows" */
    char *title;     /* may be NULL for a table */
    const struct column *columns;
    size_t column_count;
    struct cell *cells; /* stb_ds array, row by row */
};

/* Start from {.view, .metric, .total}. */
struct sheet {
    const char *view;
    const struct metric *metric;
    int64_t total;
    const char *group; /* whose part of the samples it shows, or NULL */
    bool is_live;      /* on the screen of `top`, where no option can be given */
    struct table **parts;
};

enum sheet_format {
    SHEET_TEXT,
    SHEET_JSON,
    SHEET_CSV,
};

/* `columns` must outlive the sheet. `title` is copied. */
struct table *sheet_table(struct sheet *sheet, const char *key, const char *title,
                          const struct column *columns, size_t column_count);

/* A sentence: wrapped in text, among the "notes" in JSON, and absent from CSV. */
__attribute__((format(printf, 2, 3))) void sheet_say(struct sheet *sheet, const char *format, ...);

/* Each fills the next cell. Text may hold any bytes. */
void table_text(struct table *table, const char *text);
__attribute__((format(printf, 2, 3))) void table_format(struct table *table, const char *format,
                                                        ...);
void table_number(struct table *table, int64_t number);
void table_nonzero(struct table *table, int64_t number); /* blank for 0 */
void table_real(struct table *table, double real);
void table_share(struct table *table, int64_t part, int64_t whole);
void table_blank(struct table *table);

size_t table_rows(const struct table *table);

/* A time or a size, by the sheet's metric. */
struct quantity sheet_value(const struct sheet *sheet, int64_t value);

/* Writes one sheet, or one for each group. Text fits the terminal if `out` is one, or $COLUMNS. */
void sheets_write(const struct sheet *sheets, size_t count, enum sheet_format format, FILE *out);

/* Where a table's row starts in text. */
struct sheet_row {
    const struct table *table;
    size_t number;
    long offset;
};

/* Writes the sheet's parts as text to a stream in memory, and returns an stb_ds array of its rows.
 */
struct sheet_row *sheet_draw(const struct sheet *sheet, const struct terminal *terminal);

void sheet_free(struct sheet *sheet);

#endif
