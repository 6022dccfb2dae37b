/* The source text and the assembly that the HTML report carries. */
#include <inttypes.h>

#include "analysis/names.h"
#include "base/progress.h"
#include "base/text.h"
#include "output/html_page.h"
#include "symbols/disassembly.h"
#include "symbols/source_text.h"

enum {
    /* Libraries' files are taken by cost: any up to the first size, and up to the second those with
     * a line that has a thousandth of the total. */
    ANY_SOURCE_BYTES = 2 << 20,
    MAX_SOURCE_BYTES = 16 << 20,
    MAX_LISTINGS = 48,
    WHOLE_LISTING = 400, /* instructions; a longer function loses its cold stretches */
    CONTEXT = 10,        /* instructions kept on each side of a sampled one */
};

static json_t *make_source(struct page *page, const struct analysis *analysis,
                           const struct display_line *line)
{
    const struct display_function *function = &analysis->display->functions[line->function];
    json_t *source =
        json_pack("{so so sb}", "path", json_of_text(line->file), "name",
                  json_of_text(line->short_file), "python", function->kind == FUNCTION_PYTHON);
    struct error error;
    char *text = NULL;
    bool matters =
        analysis->costs.lines[line - analysis->display->lines].total >= analysis->total / 1000;
    if (function->own || page->source_bytes < (matters ? MAX_SOURCE_BYTES : ANY_SOURCE_BYTES))
        text = source_text_find(analysis->profile, function->source_function, line->file,
                                analysis->query.source_dirs, &error);
    else
        error_set(&error, "To stay small, the page has only the sampled lines of this file. "
                          "`pyshim source` shows the rest.");
    if (text == NULL) {
        json_object_set_new(source, "problem", json_of_text(error.text));
        return source;
    }
    char *valid = text_utf8(text);
    page->source_bytes += strlen(valid);
    json_object_set_new(source, "packed", page_pack(valid, strlen(valid)));
    free(valid);
    free(text);
    return source;
}

/* A file that changed during the run, or between two runs, is a source for each of its texts. */
static uint32_t add_source(struct page *page, const struct analysis *analysis, enum side side,
                           const struct display_line *line)
{
    function_id function = analysis->display->functions[line->function].source_function;
    char *key = xasprintf("%d %" PRIu32 " %s", side, analysis->profile->functions[function].source,
                          line->file);
    uint32_t number = string_table_add(&page->source_keys, key);
    free(key);
    if (number == json_array_size(page->sources))
        json_array_append_new(page->sources, make_source(page, analysis, line));
    return number;
}

uint32_t *page_add_sources(struct page *page, const struct analysis *analysis, enum side side)
{
    const struct display_line *lines = analysis->display->lines;
    uint32_t *sources = xcalloc(arrlenu(lines), sizeof *sources);
    uint32_t *ranked = costs_rank(analysis->costs.lines, arrlenu(lines), true);
    for (size_t i = 0; i < arrlenu(ranked); i++) {
        progress_show("reading source", i, arrlenu(ranked));
        if (*lines[ranked[i]].file != '\0')
            sources[ranked[i]] = add_source(page, analysis, side, &lines[ranked[i]]);
    }
    arrfree(ranked);
    return sources;
}

frame_id page_sampled_frame(const struct analysis *analysis, const struct sample *sample)
{
    const struct profile *profile = analysis->profile;
    const struct event *event = &profile->events[sample->event];
    if (event->kind != EVENT_USER ||
        display_function_at(analysis->display, sample->node)->kind != FUNCTION_NATIVE)
        return 0;
    frame_id frame = profile->stacks[event->stack].frame;
    return profile->frames[frame].module != 0 ? frame : 0;
}

struct assembly {
    struct page *page;
    const struct analysis *analysis;
    uint32_t *sampled;                   /* frames, the hottest first */
    struct disassembler **disassemblers; /* by module, once opened */
    bool *tried;                         /* by module */
    struct page_table rows;
    json_t *listings, *problems;
};

static struct disassembler *open_module(struct assembly *assembly, module_id module)
{
    const struct profile *profile = assembly->analysis->profile;
    if (!assembly->tried[module]) {
        struct error error;
        assembly->tried[module] = true;
        assembly->disassemblers[module] =
            disassembler_open(profile, module, assembly->analysis->query.debug_dirs, &error);
        if (assembly->disassemblers[module] == NULL) {
            char *name =
                names_short_module(lbasename(profile->strings[profile->modules[module].path]));
            json_array_append_new(assembly->problems,
                                  json_pack("[oo]", json_of_text(name), json_of_text(error.text)));
            free(name);
        }
    }
    return assembly->disassemblers[module];
}

static int compare_offset(const void *key, const void *entry)
{
    uint64_t offset = *(const uint64_t *)key;
    const struct instruction *instruction = entry;
    return offset < instruction->offset ? -1 : offset - instruction->offset >= instruction->size;
}

/* The index of the instruction that holds a frame of `module`, or -1. */
static ptrdiff_t find_instruction(const struct instruction *code, module_id module,
                                  const struct frame *frame)
{
    const struct instruction *found =
        frame->module == module
            ? bsearch(&frame->offset, code, arrlenu(code), sizeof *code, compare_offset)
            : NULL;
    return found != NULL ? found - code : -1;
}

static void add_instruction(struct assembly *assembly, const struct instruction *instruction,
                            size_t index)
{
    struct string_table *strings = &assembly->page->strings;
    struct native_name name = {0};
    if (arrlenu(instruction->names) > 0)
        name = arrlast(instruction->names);
    PAGE_TABLE_ADD(&assembly->rows, json_array_size(assembly->listings), index, instruction->offset,
                   string_table_add(strings, instruction->text),
                   string_table_add(strings, name.file != NULL ? name.file : ""), name.line);
}

static void add_instructions(struct assembly *assembly, module_id module,
                             const struct instruction *code)
{
    const struct frame *frames = assembly->analysis->profile->frames;
    ptrdiff_t count = arrlen(code);
    uint32_t *rows = xcalloc(count, sizeof *rows); /* at first, only whether it is kept */
    for (size_t i = 0; i < arrlenu(assembly->sampled); i++) {
        ptrdiff_t found = find_instruction(code, module, &frames[assembly->sampled[i]]);
        for (ptrdiff_t near = found - CONTEXT; found >= 0 && near <= found + CONTEXT; near++)
            if (near >= 0 && near < count)
                rows[near] = 1;
    }
    for (ptrdiff_t i = 0; i < count; i++) {
        if (rows[i] == 0 && count > WHOLE_LISTING)
            continue;
        rows[i] = (uint32_t)assembly->rows.rows;
        add_instruction(assembly, &code[i], i);
    }
    for (size_t i = 0; i < arrlenu(assembly->sampled); i++) {
        ptrdiff_t found = find_instruction(code, module, &frames[assembly->sampled[i]]);
        if (found >= 0)
            assembly->page->instructions[assembly->sampled[i]] = rows[found];
    }
    free(rows);
}

static void add_listing(struct assembly *assembly, const struct frame *frame)
{
    const struct profile *profile = assembly->analysis->profile;
    struct disassembler *disassembler = open_module(assembly, frame->module);
    struct instruction *code = disassembler ? disassembler_list(disassembler, frame->offset) : NULL;
    if (arrlenu(code) > 0) {
        add_instructions(assembly, frame->module, code);
        place_id outermost = frame->place;
        while (profile->places[outermost].caller != 0)
            outermost = profile->places[outermost].caller;
        json_array_append_new(assembly->listings,
                              json_integer(profile->places[outermost].function));
    }
    instructions_free(code);
}

static uint32_t *rank_sampled_frames(const struct analysis *analysis)
{
    size_t count = arrlenu(analysis->profile->frames);
    struct cost *costs = xcalloc(count, sizeof *costs);
    for (size_t i = 0; i < arrlenu(analysis->samples); i++)
        costs[page_sampled_frame(analysis, &analysis->samples[i])].total +=
            analysis->samples[i].value;
    costs[0].total = 0;
    uint32_t *ranked = costs_rank(costs, count, true);
    free(costs);
    return ranked;
}

json_t *page_assembly(struct page *page, const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    struct assembly assembly = {
        .page = page,
        .analysis = analysis,
        .sampled = rank_sampled_frames(analysis),
        .disassemblers = xcalloc(arrlenu(profile->modules), sizeof(struct disassembler *)),
        .tried = xcalloc(arrlenu(profile->modules), sizeof(bool)),
        .listings = json_pack("[i]", 0),
        .problems = json_array(),
    };
    page->instructions = xcalloc(arrlenu(profile->frames), sizeof *page->instructions);
    PAGE_TABLE_ADD(&assembly.rows, 0, 0, 0, 0, 0, 0);
    for (size_t i = 0; i < arrlenu(assembly.sampled); i++) {
        if (json_array_size(assembly.listings) > MAX_LISTINGS)
            break;
        progress_show("disassembling", json_array_size(assembly.listings), MAX_LISTINGS);
        if (page->instructions[assembly.sampled[i]] == 0)
            add_listing(&assembly, &profile->frames[assembly.sampled[i]]);
    }
    for (size_t i = 0; i < arrlenu(profile->modules); i++)
        if (assembly.disassemblers[i] != NULL)
            disassembler_close(assembly.disassemblers[i]);
    free(assembly.disassemblers);
    free(assembly.tried);
    arrfree(assembly.sampled);
    return json_pack("{so so so}", "listings", assembly.listings, "problems", assembly.problems,
                     "instructions",
                     page_table_finish(&assembly.rows, "listing index offset text path line"));
}
