/* The lines that hold memory, and those whose holdings keep growing. */
#include "output/view_memory.h"

#include "analysis/memory.h"
#include "base/containers.h"
#include "base/quantity.h"

/* A line is called untouched if most of its memory is, and that is this fraction of the peak. */
#define UNTOUCHED_SHARE 20

static const struct column line_columns[] = {
    {"peak", "at peak", COLUMN_BYTES, 0},
    {"peak_share", "share", COLUMN_SHARE, COLUMN_HEAT},
    {"resident", "resident", COLUMN_BYTES, 0},
    {"leaked", "at end", COLUMN_BYTES, COLUMN_OPTIONAL},
    {"allocated", "allocated", COLUMN_BYTES, COLUMN_OPTIONAL},
    {"growing", NULL, COLUMN_FLAG, 0},
    VIEW_LINE_COLUMNS,
    {"source", "source", COLUMN_TEXT, 0},
};

static const struct column peak_columns[] = {
    {"peak", "at peak", COLUMN_BYTES, 0},
    {"resident", "resident", COLUMN_BYTES, 0},
    VIEW_LINE_COLUMNS,
    {"source", "source", COLUMN_TEXT, 0},
};

static const struct column growth_columns[] = {
    {"growth_per_second", "a second", COLUMN_BYTES, COLUMN_SIGNED},
    {"leaked", "at end", COLUMN_BYTES, 0},
    VIEW_LINE_COLUMNS,
    {"source", "source", COLUMN_TEXT, 0},
};

enum ranking {
    BY_RESIDENT, /* memory that was never touched cost nothing, so it raises no line's rank */
    BY_LEAKED,
    BY_ALLOCATED,
    BY_UNTOUCHED,
    BY_GROWTH,
};

/* A line with no `total` is left out. */
static struct cost score(const struct memory_line *line, enum ranking ranking, int64_t whole)
{
    int64_t any = line->peak + line->leaked + line->allocated;
    switch (ranking) {
    case BY_RESIDENT:
        return (struct cost){line->peak - line->untouched, any};
    case BY_LEAKED:
        return (struct cost){line->leaked, any};
    case BY_ALLOCATED:
        return (struct cost){line->allocated, any};
    case BY_UNTOUCHED:
        return (struct cost){line->untouched, line->untouched > line->peak / 2 &&
                                                  line->untouched > whole / UNTOUCHED_SHARE};
    default:
        return (struct cost){line->growth, line->growth};
    }
}

static uint32_t *rank_lines(const struct memory_lines *memory, enum ranking ranking)
{
    size_t count = arrlenu(memory->display->lines);
    struct cost *costs = xcalloc(count, sizeof *costs);
    for (size_t i = 0; i < count; i++)
        costs[i] = score(&memory->lines[i], ranking, memory->total.peak);
    uint32_t *ranked = costs_rank(costs, count, false);
    free(costs);
    return ranked;
}

static void add_place(struct table *table, const struct memory_lines *memory, uint32_t line)
{
    view_line_cells(table, memory->display, line);
    view_source_cell(table, memory->display, line);
}

static void add_lines(const struct memory_lines *memory, size_t limit, struct sheet *sheet)
{
    uint32_t *ranked = rank_lines(memory, sheet->metric == &metrics[METRIC_ALLOCATED] ? BY_ALLOCATED
                                          : sheet->metric == &metrics[METRIC_LEAKED]  ? BY_LEAKED
                                                                                     : BY_RESIDENT);
    struct table *table = sheet_table(sheet, "rows", NULL, line_columns, ARRAY_SIZE(line_columns));
    for (size_t i = 0; i < arrlenu(ranked) && i < limit; i++) {
        const struct memory_line *line = &memory->lines[ranked[i]];
        table_number(table, line->peak);
        table_share(table, line->peak, memory->total.peak);
        table_number(table, line->peak - line->untouched);
        table_number(table, line->leaked);
        table_number(table, line->allocated);
        table_number(table, line->growth > 0);
        add_place(table, memory, ranked[i]);
    }
    view_say_omitted(sheet, arrlenu(ranked), limit);
    arrfree(ranked);
}

static void add_findings(const struct memory_lines *memory, enum ranking ranking, size_t limit,
                         struct table *table)
{
    uint32_t *ranked = rank_lines(memory, ranking);
    for (size_t i = 0; i < arrlenu(ranked) && i < limit; i++) {
        const struct memory_line *line = &memory->lines[ranked[i]];
        table_number(table, ranking == BY_GROWTH ? line->growth : line->peak);
        table_number(table, ranking == BY_GROWTH ? line->leaked : line->peak - line->untouched);
        add_place(table, memory, ranked[i]);
    }
    arrfree(ranked);
}

void view_add_memory(const struct analysis *analysis, size_t limit, struct sheet *sheet)
{
    if (!metric_recorded(&metrics[METRIC_PEAK], analysis->profile))
        return;
    struct memory_lines memory = memory_lines_new(analysis, false);
    char *title = xasprintf("Memory: %s at the peak (more with --view memory)",
                            quantity_bytes(memory.total.peak).text);
    add_findings(&memory, BY_RESIDENT, limit,
                 sheet_table(sheet, "memory", title, peak_columns, ARRAY_SIZE(peak_columns)));
    free(title);
    memory_lines_free(&memory);
}

static void build(const struct analysis *analysis, const struct view_options *options,
                  struct sheet *sheet)
{
    struct memory_lines memory = memory_lines_new(analysis, sheet->group != NULL);
    const struct memory_line *total = &memory.total;
    sheet_say(sheet,
              "Held %s at the peak, %s into the run, and %s at the end; allocated %s in all.",
              quantity_bytes(total->peak).text, quantity_time(memory.peak_ns).text,
              quantity_bytes(total->leaked).text, quantity_bytes(total->allocated).text);
    if (total->untouched > total->peak / UNTOUCHED_SHARE)
        sheet_say(sheet, "%s of the peak was untouched, and took no physical memory.",
                  quantity_bytes(total->untouched).text);
    if (memory.resident && !sheet->group)
        sheet_say(sheet, "The resident size of a process reached %s.",
                  quantity_bytes(memory.resident).text);
    add_lines(&memory, options->limit, sheet);
    add_findings(&memory, BY_UNTOUCHED, options->limit,
                 sheet_table(sheet, "untouched", "Lines whose memory is mostly untouched",
                             peak_columns, ARRAY_SIZE(peak_columns)));
    add_findings(&memory, BY_GROWTH, options->limit,
                 sheet_table(sheet, "growing", "Lines that keep growing", growth_columns,
                             ARRAY_SIZE(growth_columns)));
    memory_lines_free(&memory);
}

static const struct view memory = {
    .name = "memory",
    .summary = "lines by the memory that they hold, and those that keep growing",
    .rank = 75,
    .metric = &metrics[METRIC_PEAK],
    .text_rows = 15,
    .build = build,
};
REGISTRY_ADD(view, memory);
