#include "output/listing.h"

#include <inttypes.h>

#include "analysis/names.h"
#include "base/containers.h"
#include "symbols/disassembly.h"

static const struct column columns[] = {
    {"share", "share", COLUMN_SHARE, COLUMN_HEAT},
    {"self", "self", COLUMN_VALUE, 0},
    {"total", "total", COLUMN_VALUE, 0},
    {"module", NULL, COLUMN_TEXT, 0},
    {"offset", "offset", COLUMN_TEXT, COLUMN_DIM},
    {"instruction", "source and assembly", COLUMN_TEXT, 0},
    {"file", NULL, COLUMN_TEXT, 0},
    {"line", NULL, COLUMN_COUNT, 0},
    {"inlined", NULL, COLUMN_TEXT, 0},
};
#define CODE_COLUMN 5
#define INSTRUCTION_COLUMNS 36

struct row {
    const struct instruction *instruction;
    const struct native_name *name; /* the subject's among the calls inlined there; may be NULL */
    struct cost cost;
};

struct printer {
    struct listing *listing;
    struct table *table;
    const char *module;
};

static bool is_subject(const struct subject *subject, const struct native_name *name)
{
    const struct display_function *function = &subject->function;
    if (subject->file)
        return name->file && strcmp(name->file, subject->file) == 0;
    return name->function_file && name->first_line == function->first_line &&
           strcmp(name->function_file, function->file) == 0;
}

static const struct native_name *subject_name(const struct subject *subject,
                                              const struct instruction *instruction)
{
    for (size_t i = arrlenu(instruction->names); i--;)
        if (is_subject(subject, &instruction->names[i]))
            return &instruction->names[i];
    return NULL;
}

/* Gives each instruction the costs from `*next` on that are inside it. Where the subject is
 * inlined, its caller's instructions are left out. */
static struct row *make_rows(const struct subject *subject, const struct instruction *instructions,
                             const struct annotated_address **next,
                             const struct annotated_address *end)
{
    struct row *rows = NULL;
    for (size_t i = 0; i < arrlenu(instructions); i++) {
        const struct instruction *instruction = &instructions[i];
        struct row row = {instruction, subject_name(subject, instruction), {0, 0}};
        for (; *next < end && (*next)->offset < instruction->offset + instruction->size; ++*next) {
            row.cost.self += (*next)->cost.self;
            row.cost.total += (*next)->cost.total;
        }
        bool has_lines = instruction->names && instruction->names->function_file;
        if (row.name || row.cost.total || !has_lines || !*subject->function.file) {
            row.name = row.name ? row.name : instruction->names;
            arrput(rows, row);
        }
    }
    return rows;
}

static bool has_line(const struct row *row)
{
    return row && row->name && row->name->file && row->name->line;
}

static void add_source_line(const struct printer *printer, const struct row *row,
                            const struct row *previous)
{
    const struct native_name *name = row->name;
    if (!has_line(row) || (has_line(previous) && previous->name->line == name->line &&
                           strcmp(previous->name->file, name->file) == 0))
        return;
    const struct listing_file *file = listing_file(
        printer->listing, printer->listing->subject->function.source_function, name->file);
    const char *code = name->line <= arrlenu(file->lines) ? file->lines[name->line - 1] : "";
    char *heading =
        xasprintf("%s:%u  %s", lbasename(name->file), name->line, code + strspn(code, " \t"));
    listing_add_heading(printer->listing, printer->table, CODE_COLUMN, heading);
    free(heading);
}

static void add_instruction(const struct printer *printer, const struct row *row)
{
    struct table *table = printer->table;
    const struct instruction *instruction = row->instruction;
    listing_share_cell(printer->listing, table, row->cost.total);
    table_nonzero(table, row->cost.self);
    table_nonzero(table, row->cost.total);
    table_text(table, printer->module);
    table_format(table, "0x%" PRIx64, instruction->offset);
    bool is_inlined = row->name && row->name != &arrlast(instruction->names);
    char *inlined = is_inlined ? names_shorten(arrlast(instruction->names).function) : NULL;
    if (printer->listing->is_text && inlined)
        table_format(table, "    %-*s ; %s", INSTRUCTION_COLUMNS, instruction->text, inlined);
    else
        table_format(table, "%s%s", printer->listing->is_text && has_line(row) ? "    " : "",
                     instruction->text);
    table_text(table, has_line(row) ? row->name->file : "");
    table_nonzero(table, has_line(row) ? row->name->line : 0);
    if (inlined)
        table_text(table, inlined);
    else
        table_blank(table);
    free(inlined);
}

static void add_rows(const struct printer *printer, const struct row *rows)
{
    size_t count = arrlenu(rows);
    bool *shown = xcalloc(count, sizeof *shown);
    for (size_t i = 0; i < count; i++)
        shown[i] = rows[i].cost.total;
    listing_add_context(printer->listing, shown, count);
    const struct row *previous = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!shown[i])
            continue;
        if (previous ? previous->instruction + 1 != rows[i].instruction : i > 0) {
            listing_add_heading(printer->listing, printer->table, CODE_COLUMN, LISTING_GAP);
            previous = NULL;
        }
        add_source_line(printer, &rows[i], previous);
        add_instruction(printer, &rows[i]);
        previous = &rows[i];
    }
    if (count && !shown[count - 1])
        listing_add_heading(printer->listing, printer->table, CODE_COLUMN, LISTING_GAP);
    free(shown);
}

static void add_stretch_heading(const struct printer *printer, const struct instruction *first)
{
    char *name = names_shorten(first->names ? first->names->function : "");
    char *heading = xasprintf("--- %s%s%s", name, *name ? " in " : "", lbasename(printer->module));
    listing_add_heading(printer->listing, printer->table, CODE_COLUMN, heading);
    free(heading);
    free(name);
}

static bool add_module(struct printer *printer, const struct annotated_address *next,
                       const struct annotated_address *end, struct error *error)
{
    const struct listing *listing = printer->listing;
    const struct profile *profile = listing->analyses[0]->profile;
    struct disassembler *disassembler =
        disassembler_open(profile, next->module, listing->analyses[0]->query.debug_dirs, error);
    if (!disassembler)
        return false;
    printer->module = profile->strings[profile->modules[next->module].path];
    bool is_whole = true;
    while (next < end) {
        const struct annotated_address *first = next;
        struct instruction *instructions = disassembler_list(disassembler, next->offset);
        struct row *rows = make_rows(listing->subject, instructions, &next, end);
        if (next == first) {
            is_whole = error_set(error,
                                 "no function's bounds are known at %s+0x%" PRIx64
                                 ": install its debug package, or pass --debug-search-dir",
                                 printer->module, next++->offset);
        } else {
            add_stretch_heading(printer, instructions);
            add_rows(printer, rows);
        }
        arrfree(rows);
        instructions_free(instructions);
    }
    disassembler_close(disassembler);
    return is_whole;
}

bool listing_add_assembly(struct listing *listing, struct sheet *sheet, struct error *error)
{
    struct annotated_address *addresses =
        annotation_addresses(listing->analyses[0], listing->subject);
    if (!addresses)
        return error_set(error,
                         "only native functions with a cost in %s have assembly: name one, "
                         "such as a line's hottest callee",
                         sheet->metric->title);
    struct printer printer = {
        listing, sheet_table(sheet, "instructions", NULL, columns, ARRAY_SIZE(columns)), NULL};
    bool is_whole = true;
    for (size_t first = 0, end = 0; first < arrlenu(addresses); first = end) {
        while (end < arrlenu(addresses) && addresses[end].module == addresses[first].module)
            end++;
        is_whole &= add_module(&printer, addresses + first, addresses + end, error);
    }
    arrfree(addresses);
    return is_whole;
}
