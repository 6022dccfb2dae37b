#include "output/view_pools.h"

#include <inttypes.h>
#include <sys/param.h>

#include "analysis/pools.h"
#include "analysis/tally.h"
#include "base/containers.h"

#define SMALLEST_SHARE 0.01 /* of the top row, in text */

static const struct column columns[] = {
    VIEW_LINE_COLUMNS,
    {"source", "source", COLUMN_TEXT, 0},
    {NULL, "", COLUMN_TEXT, COLUMN_BELOW},
    {"wall", NULL, COLUMN_TIME, 0},
    {"cpu", NULL, COLUMN_TIME, 0},
    {"threads", NULL, COLUMN_COUNT, 0},
};

struct span {
    uint32_t line;
    int64_t start_ns, end_ns;
};

/* By display line: whether a pool worked for it. NULL if none did. */
static bool *find_served(const struct display *display)
{
    bool *served = NULL;
    uint32_t *charged = NULL;
    for (uint32_t node = 1; node < arrlenu(display->nodes); node++) {
        const struct display_function *function = display_function_at(display, node);
        if (function->kind != FUNCTION_MARKER || strcmp(function->name, MARKER_POOL) != 0)
            continue;
        served = served ?: xcalloc(arrlenu(display->lines), sizeof *served);
        charged = charged ?: lines_charge(display, CHARGE_OWN);
        served[charged[node]] = true;
    }
    free(charged);
    return served;
}

static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    if (a->line != b->line)
        return a->line < b->line ? -1 : 1;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

/* By display line: the time during which any thread was at it. */
static int64_t *measure_walls(const struct display *display, struct span *spans)
{
    int64_t *walls_ns = xcalloc(arrlenu(display->lines), sizeof *walls_ns);
    if (spans)
        qsort(spans, arrlenu(spans), sizeof *spans, compare_spans);
    int64_t reached_ns = 0;
    for (size_t i = 0; i < arrlenu(spans); i++) {
        bool continues = i > 0 && spans[i].line == spans[i - 1].line;
        int64_t from_ns = continues ? MAX(reached_ns, spans[i].start_ns) : spans[i].start_ns;
        reached_ns = MAX(from_ns, spans[i].end_ns);
        walls_ns[spans[i].line] += reached_ns - from_ns;
    }
    return walls_ns;
}

static void add_rows(const struct display *display, const struct tally_row *rows,
                     const int64_t *walls_ns, size_t limit, struct sheet *sheet)
{
    struct table *table =
        sheet_table(sheet, "pools", "Lines that BLAS or OpenMP threads worked for (inferred)",
                    columns, ARRAY_SIZE(columns));
    for (const struct tally_row *row = rows; row < rows + MIN(arrlenu(rows), limit); row++) {
        uint32_t line = row->key.part[0];
        if (limit != SIZE_MAX && (double)row->total < SMALLEST_SHARE * (double)rows->total)
            break;
        view_line_cells(table, display, line);
        view_source_cell(table, display, line);
        table_format(table, "└ %s wall, %s CPU on %" PRIu32 " threads",
                     quantity_time(walls_ns[line]).text, quantity_time(row->total).text,
                     row->member_count);
        table_number(table, walls_ns[line]);
        table_number(table, row->total);
        table_number(table, row->member_count);
    }
}

void view_add_pools(const struct analysis *analysis, size_t limit, struct sheet *sheet)
{
    const struct display *display = analysis->display;
    bool *served = find_served(display);
    if (!served)
        return;
    uint32_t *charged = lines_charge(display, CHARGE_OWN);
    struct tally tally = {0};
    struct span *spans = NULL;
    for (size_t i = 0; i < arrlenu(analysis->samples); i++) {
        const struct sample *sample = &analysis->samples[i];
        const struct event *event = &analysis->profile->events[sample->event];
        uint32_t line = charged[sample->node];
        int64_t end_ns = MAX(MIN(event->time_ns, INT64_MAX / 2), 0);
        if (served[line])
            arrput(spans, ((struct span){line, end_ns - sample->value, end_ns}));
        if (served[line] && event->kind <= EVENT_KERNEL)
            tally_add(&tally, (struct tally_key){{line}}, event->thread, sample->value);
    }
    struct tally_row *rows = tally_finish(&tally);
    int64_t *walls_ns = measure_walls(display, spans);
    add_rows(display, rows, walls_ns, limit, sheet);
    free(walls_ns);
    arrfree(rows);
    arrfree(spans);
    free(charged);
    free(served);
}
