/* The data of the HTML report while it is gathered. reader/viewer/data.js describes the result. */
#ifndef PYSHIM_OUTPUT_HTML_PAGE_H
#define PYSHIM_OUTPUT_HTML_PAGE_H

#include "analysis/diff.h"
#include "base/string_table.h"
#include "output/tracks.h"

struct page {
    struct string_table strings;
    int64_t origin_ns; /* the page's times count from here */
    json_t *datasets;
    json_t *sources;                 /* entry 0 is none */
    struct string_table source_keys; /* numbered like `sources` */
    size_t source_bytes;
    uint32_t *instructions; /* by frame_id: its row in the assembly, or 0; may be NULL */
};

enum {
    PAGE_MAX_COLUMNS = 12
};

/* Numbers by the million: each column is a run of varints. Start from {0}. */
struct page_table {
    uint8_t *columns[PAGE_MAX_COLUMNS];
    size_t rows;
};

#define PAGE_TABLE_ADD(table, ...)                                                                 \
    page_table_add(table, (uint64_t[]){__VA_ARGS__}, ARRAY_SIZE(((uint64_t[]){__VA_ARGS__})))
void page_table_add(struct page_table *table, const uint64_t *numbers, size_t count);

/* Frees the table. `names` has a word for each column. */
json_t *page_table_finish(struct page_table *table, const char *names);

/* The bytes, deflated and in base64. */
json_t *page_pack(const void *bytes, size_t size);

/* Adds one metric of one capture, and returns it. `matches` is NULL, or for a diff gives each
 * function's number on both sides. */
json_t *page_add_dataset(struct page *page, const struct analysis *analysis, enum side side,
                         const uint32_t *matches);

/* By display line, its file's number in `sources`; to be freed. */
uint32_t *page_add_sources(struct page *page, const struct analysis *analysis, enum side side);

/* The frame of native code that a sample of CPU time interrupted, or 0. */
frame_id page_sampled_frame(const struct analysis *analysis, const struct sample *sample);

/* Disassembles the hottest native code, and sets `instructions`. */
json_t *page_assembly(struct page *page, const struct analysis *analysis);

#endif
