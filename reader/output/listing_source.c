#include "output/listing.h"

#include <inttypes.h>

#include "analysis/callees.h"
#include "base/containers.h"

/* The columns of other metrics are in the order of enum metric_id. */
static const struct column columns[] = {
    {"share", "share", COLUMN_SHARE, COLUMN_HEAT},
    {"self", "self", COLUMN_VALUE, 0},
    {"total", "total", COLUMN_VALUE, 0},
    {"cpu", "cpu", COLUMN_TIME, COLUMN_OPTIONAL},
    {"wall", "wall", COLUMN_TIME, COLUMN_OPTIONAL},
    {"gil_wait", "GIL wait", COLUMN_TIME, COLUMN_OPTIONAL},
    {"lock_wait", "lock wait", COLUMN_TIME, COLUMN_OPTIONAL},
    {"allocated", "allocated", COLUMN_BYTES, COLUMN_OPTIONAL},
    {"peak", "at peak", COLUMN_BYTES, COLUMN_OPTIONAL},
    {"leaked", "leaked", COLUMN_BYTES, COLUMN_OPTIONAL},
    {"await", "await", COLUMN_TIME, COLUMN_OPTIONAL},
    {"interpreter", "interp", COLUMN_VALUE, COLUMN_OPTIONAL},
    {"native", "native", COLUMN_VALUE, COLUMN_OPTIONAL},
    {"kernel", "kernel", COLUMN_VALUE, COLUMN_OPTIONAL},
    {"file", NULL, COLUMN_TEXT, 0},
    {"line", NULL, COLUMN_COUNT, 0},
    {NULL, "line", COLUMN_TEXT, COLUMN_DIM},
    {"source", "source", COLUMN_TEXT, 0},
    {NULL, "hottest callee", COLUMN_TEXT, COLUMN_BELOW | COLUMN_DIM},
    {"callee", NULL, COLUMN_TEXT, 0},
    {"in_callee", NULL, COLUMN_VALUE, 0},
};
#define SOURCE_COLUMN (3 + DOMAIN_COUNT + METRIC_COUNT + 3)
_Static_assert(ARRAY_SIZE(columns) == SOURCE_COLUMN + 4, "each domain and metric has a column");

static bool is_python(const struct listing *listing, const struct annotated_line *line)
{
    return listing->analyses[0]->profile->functions[line->function].kind == FUNCTION_PYTHON;
}

static void add_costs(const struct listing *listing, struct table *table,
                      const struct annotated_line *line)
{
    const struct analysis *first = listing->analyses[0];
    listing_share_cell(listing, table, line->totals[0]);
    table_nonzero(table, line->self);
    table_nonzero(table, line->totals[0]);
    int64_t others[METRIC_COUNT] = {0};
    for (size_t i = 1; i < arrlenu(listing->analyses); i++)
        others[listing->analyses[i]->query.metric - metrics] = line->totals[i];
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        table_nonzero(table, others[metric]);
    /* In text, native code shows only its part in the kernel. */
    for (int domain = 0; domain < DOMAIN_COUNT; domain++) {
        bool is_shown = first->query.metric == &metrics[METRIC_CPU] &&
                        (!listing->is_text || is_python(listing, line) || domain == DOMAIN_KERNEL);
        table_nonzero(table, is_shown ? line->domains[domain] : 0);
    }
}

static size_t indent_of(const char *code)
{
    return strspn(code, " \t");
}

/* In text it takes a row, so only the lines that matter get one. */
static void add_callee(const struct listing *listing, struct table *table,
                       const struct annotated_line *line, const char *code)
{
    const struct display_function *callee = &listing->analyses[0]->display->functions[line->callee];
    bool is_incidental = is_python(listing, line) &&
                         callees_is_incidental(callee, line->callee_value, line->totals[0]);
    if (line->callee && line->callee_value * 100 >= listing->total && !is_incidental) {
        char *phrase = callees_phrase(callee, false);
        char *text =
            xasprintf("%.*s  > %.0f%% %s", (int)indent_of(code), code,
                      100.0 * (double)line->callee_value / (double)line->totals[0], phrase);
        listing_code_cell(listing, table, text);
        free(text);
        free(phrase);
    } else {
        table_blank(table);
    }
    if (line->callee)
        table_text(table, callee->name);
    else
        table_blank(table);
    table_nonzero(table, line->callee_value);
}

/* `code` is NULL if the line's text is unknown. */
static void add_row(const struct listing *listing, struct table *table,
                    const struct annotated_line *line, const char *code)
{
    add_costs(listing, table, line);
    table_text(table, line->file);
    table_nonzero(table, (int64_t)line->line);
    table_format(table, "%4.0" PRIu64, line->line);
    if (code || (!line->line && listing->is_text))
        listing_code_cell(listing, table, code ? code : "(no line)");
    else
        table_blank(table);
    add_callee(listing, table, line, code ? code : "");
}

/* Debug data gives no last line, so the layout must: a body is indented, and may have braces. */
static size_t find_last_line(char *const *lines, size_t first, size_t last_with_cost)
{
    size_t indent = indent_of(lines[first - 1]);
    size_t last = last_with_cost;
    if (last > first && indent_of(lines[last - 1]) <= indent && strchr(lines[last - 1], '}'))
        return last;
    for (size_t next = last; next < arrlenu(lines); next++) {
        const char *code = lines[next] + indent_of(lines[next]);
        bool is_inside = indent_of(lines[next]) > indent || *code == '{' || *code == ')';
        if (!*code || (*code == '#' && !is_inside))
            continue;
        if (!is_inside)
            return *code == '}' && indent_of(lines[next]) == indent ? next + 1 : last;
        last = next + 1;
    }
    return last;
}

struct span {
    size_t first, last;
};

/* `lines` have numbers that are inside the file. */
static struct span find_span(const struct listing *listing, const struct listing_file *file,
                             const struct annotated_line *lines, size_t count)
{
    const struct display_function *function = &listing->subject->function;
    struct span span = {lines[0].line, lines[count - 1].line};
    if (listing->subject->file || strcmp(function->name, "<module>") == 0)
        return (struct span){1, arrlenu(file->lines)};
    if (lines->file != function->file || !function->first_line || function->first_line > span.last)
        return span;
    span.last = find_last_line(file->lines, function->first_line, span.last);
    span.first = function->first_line < span.first ? function->first_line : span.first;
    return span;
}

static void add_text(const struct listing *listing, struct table *table,
                     const struct listing_file *file, const struct annotated_line *lines,
                     size_t count)
{
    struct span span = find_span(listing, file, lines, count);
    size_t length = span.last - span.first + 1;
    bool *shown = xcalloc(length, sizeof *shown);
    for (size_t i = 0; i < count; i++)
        shown[lines[i].line - span.first] = true;
    listing_add_context(listing, shown, length);
    shown[0] |= !listing->subject->file;
    for (size_t i = 0, next = 0; i < length; i++) {
        struct annotated_line bare = {.file = lines->file, .line = span.first + i};
        bool has_cost = next < count && lines[next].line == bare.line;
        if (shown[i])
            add_row(listing, table, has_cost ? &lines[next++] : &bare, file->lines[bare.line - 1]);
        else if (i == 0 || shown[i - 1])
            listing_add_heading(listing, table, SOURCE_COLUMN, LISTING_GAP);
    }
    free(shown);
}

/* `lines` are those of one file. */
static bool add_file(struct listing *listing, struct table *table,
                     const struct annotated_line *lines, size_t count, struct error *error)
{
    const struct listing_file *file = listing_file(listing, lines->function, lines->file);
    size_t first = lines->line == 0;
    size_t end = first;
    while (end < count && lines[end].line <= arrlenu(file->lines))
        end++;
    if (end > first)
        add_text(listing, table, file, lines + first, end - first);
    for (size_t i = 0; i < count; i++)
        if (i < first || i >= end)
            add_row(listing, table, &lines[i], *lines[i].text ? lines[i].text : NULL);
    if (!file->lines)
        *error = file->error;
    return file->lines;
}

static void say_whole(const struct listing *listing, struct sheet *sheet, struct cost whole)
{
    const struct subject *subject = listing->subject;
    const struct display_function *function = &subject->function;
    char *title = subject->file     ? xstrdup(subject->file)
                  : *function->file ? xasprintf("%s (%s:%u)", function->name, function->file,
                                                function->first_line)
                                    : xasprintf("%s (%s)", function->name, function->module);
    sheet_say(sheet, "%s: %s of %s in total, %.1f%% of all; %s self.", title,
              sheet_value(sheet, whole.total).text, sheet->metric->title,
              sheet->total ? 100.0 * (double)whole.total / (double)sheet->total : 0.0,
              sheet_value(sheet, whole.self).text);
    free(title);
}

bool listing_add_source(struct listing *listing, struct sheet *sheet, struct error *error)
{
    struct annotation annotation = annotation_new(listing->analyses, listing->subject);
    const struct annotated_line *lines = annotation.lines;
    size_t count = arrlenu(lines);
    listing->total = annotation.whole.total;
    say_whole(listing, sheet, annotation.whole);
    struct table *table = NULL;
    bool is_whole = true;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && lines[end].file == lines[first].file)
            end++;
        if (!*lines[first].file)
            continue;
        if (!table)
            table = sheet_table(sheet, "rows", NULL, columns, ARRAY_SIZE(columns));
        if (!listing->subject->file && lines[first].file != listing->subject->function.file) {
            char *heading = xasprintf("--- %s", lines[first].file);
            listing_add_heading(listing, table, SOURCE_COLUMN, heading);
            free(heading);
        }
        is_whole &= add_file(listing, table, lines + first, end - first, error);
    }
    arrfree(annotation.lines);
    if (!table)
        return error_set(error,
                         "%s has no line data: build it with -g, install its debug package, or "
                         "pass --debug-search-dir; --asm needs none",
                         listing->subject->function.module);
    return is_whole;
}
