#include "base/containers.h"
#include "base/progress.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cmd/command.h"
#include "cmd/input.h"
#include "cmd/options.h"
#include "output/listing.h"
#include "symbols/native.h"

enum {
    OPTION_ASM = 0x100,
};

struct request {
    const char *subject;
    bool wants_assembly;
    int32_t context;
    enum sheet_format format;
    struct input input;
};

static const struct argp_option options[] = {
    {"asm", OPTION_ASM, NULL, 0, "Show a native function's instructions between its lines", 0},
    {"context", 'C', "N|all", 0,
     "Rows to show around each that has a cost (default: all of a short listing, else 4)", 0},
    {0},
};

static int32_t parse_context(const char *text, const struct argp_state *state)
{
    if (strcmp(text, "all") == 0)
        return LISTING_CONTEXT_ALL;
    char *end = NULL;
    long rows = strtol(text, &end, 10);
    if (end == text || *end || rows < 0)
        argp_error(state, "--context takes a number of rows or 'all', not '%s'", text);
    return rows < LISTING_CONTEXT_ALL ? (int32_t)rows : LISTING_CONTEXT_ALL;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct request *request = state->input;
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &request->format;
        state->child_inputs[1] = &request->input;
        return 0;
    }
    if (key == OPTION_ASM)
        request->wants_assembly = true;
    else if (key == 'C')
        request->context = parse_context(argument, state);
    else if (key == ARGP_KEY_ARG && !request->subject)
        request->subject = argument;
    else if (key == ARGP_KEY_END && !request->subject)
        argp_error(state, "name a function or a file");
    else if (key == ARGP_KEY_END && request->input.query.group_by)
        argp_error(state, "a listing has no groups; pick one with --thread, --process or --label");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

/* The chosen metric's, then one for each other that the capture has. */
static struct analysis **analyse(const struct input *input, bool all_frames)
{
    struct query query = input->query;
    query.display.all_frames |= all_frames;
    struct analysis **analyses = NULL;
    arrput(analyses, analysis_new(input->profile, &query));
    for (query.metric = metrics; query.metric < metrics + METRIC_COUNT; query.metric++)
        if (query.metric != input->query.metric && metric_recorded(query.metric, input->profile))
            arrput(analyses, analysis_new(input->profile, &query));
    return analyses;
}

static void analyses_free(struct analysis **analyses)
{
    for (size_t i = 0; i < arrlenu(analyses); i++)
        analysis_free(analyses[i]);
    arrfree(analyses);
}

static int list_candidates(const struct request *request, enum subject_result result,
                           const struct candidate *candidates)
{
    struct error error;
    if (result == SUBJECT_AMBIGUOUS)
        error_set(&error, "'%s' could be several things; name one of these:", request->subject);
    else
        error_set(&error, "no sampled function or file is called '%s' in %s%s", request->subject,
                  arrlen(request->input.files) == 1 ? request->input.files[0] : "these captures",
                  candidates ? "; try one of these:" : "");
    int status = command_fail(&error);
    bool is_time = request->input.query.metric->unit == UNIT_NS;
    for (size_t i = 0; i < arrlenu(candidates); i++) {
        char *spelling = text_printable(candidates[i].spelling);
        fprintf(stderr, "%10s  %s\n",
                (is_time ? quantity_time : quantity_bytes)(candidates[i].total).text, spelling);
        free(spelling);
    }
    return status;
}

static int show(const struct request *request, struct analysis **analyses,
                const struct subject *subject)
{
    struct listing listing = {.analyses = analyses,
                              .subject = subject,
                              .context = request->context,
                              .is_text = request->format == SHEET_TEXT};
    struct sheet sheet = {
        .view = "source", .metric = analyses[0]->query.metric, .total = analyses[0]->total};
    struct error error;
    bool is_whole = listing_add_source(&listing, &sheet, &error);
    if (request->wants_assembly) {
        if (!is_whole)
            sheet_say(&sheet, "%s.", error.text);
        is_whole = listing_add_assembly(&listing, &sheet, &error);
    }
    progress_clear();
    sheets_write(&sheet, 1, request->format, stdout);
    fflush(stdout);
    input_print_notes(&request->input);
    sheet_free(&sheet);
    listing_free(&listing);
    return is_whole ? STATUS_DONE : command_fail(&error);
}

/* A function that reports hide, such as one of the interpreter's, can still be asked for. */
static int find_and_show(const struct request *request)
{
    for (bool all_frames = false;; all_frames = true) {
        struct analysis **analyses = analyse(&request->input, all_frames);
        struct subject subject = {0};
        struct candidate *candidates = NULL;
        enum subject_result result =
            subject_find(analyses, request->subject, &subject, &candidates);
        bool is_settled = result != SUBJECT_UNKNOWN || all_frames;
        int status = STATUS_FAILED;
        if (result == SUBJECT_FOUND)
            status = show(request, analyses, &subject);
        else if (is_settled)
            status = list_candidates(request, result, candidates);
        candidates_free(candidates);
        subject_free(&subject);
        analyses_free(analyses);
        if (is_settled)
            return status;
    }
}

static int run(int argc, char **argv)
{
    static const struct argp_child children[] = {
        {.argp = &options_sheet_argp}, {.argp = &input_argp}, {0}};
    static const struct argp parser = {
        .options = options,
        .parser = parse_option,
        .args_doc = "FUNCTION|FILE [CAPTURE...]",
        .doc = "Show the cost of each line of a Python, C or C++ function or file.\v"
               "A function may be given as NAME, FILE:NAME, MODULE:NAME or FILE:LINE.\n\n"
               "Examples:\n  pyshim source app.py\n  pyshim source Matrix::multiply --asm",
        .children = children,
    };
    struct request request = {.context = LISTING_CONTEXT_AUTO};
    argp_parse(&parser, argc, argv, 0, NULL, &request);
    struct error error;
    bool is_loaded = input_load(&request.input, &error);
    /* The user may have installed a debug package since the run, as this command advises. */
    if (is_loaded && request.input.profile->complete && !request.input.debug_dirs)
        native_name_missing(request.input.profile, NULL);
    int status = is_loaded ? find_and_show(&request) : command_fail(&error);
    input_free(&request.input);
    return status;
}

static const struct command source = {
    .name = "source",
    .summary = "Show the cost of each source line, and of each instruction",
    .rank = 25,
    .run = run,
};
REGISTRY_ADD(command, source);
