/* pyshim report */
#include "analysis/groups.h"
#include "base/containers.h"
#include "base/progress.h"
#include "cmd/command.h"
#include "cmd/input.h"
#include "cmd/options.h"
#include "output/view.h"

REGISTRY_DECLARE(view);

#define DEFAULT_MIN_SHARE 0.01

enum {
    DEFAULT_TEXT_ROWS = 30,
    OPTION_SORT = 0x100,
    OPTION_MIN_PERCENT,
    OPTION_DEPTH,
};

struct report_options {
    struct input input;
    const struct view *view;
    struct view_options shape;
    enum sheet_format format;
    const char *output;
};

static const struct argp_option option_list[] = {
    {"view", 'v', "VIEW", 0, "One of those below", 0},
    {"limit", 'n', "ROWS", 0, "Rows of a table; 0 for all, the default of JSON and CSV", 0},
    {"sort", OPTION_SORT, "self|total", 0, "What to rank by; the default is self", 0},
    {"min-percent", OPTION_MIN_PERCENT, "PERCENT", 0,
     "Leave smaller branches out of a tree; the default is 1", 0},
    {"depth", OPTION_DEPTH, "LEVELS", 0, "Levels of a tree; 0 for all", 0},
    {"output", 'o', "FILE", 0, "Write to a file; .json or .csv implies that format", 0},
    {0},
};

static void check_options(struct report_options *options, struct argp_state *state)
{
    const struct metric *own = options->view->metric, *chosen = options->input.query.metric;
    if (own && chosen && own->unit != chosen->unit)
        argp_error(state, "the view '%s' cannot show the metric '%s'; leave out one of them",
                   options->view->name, chosen->name);
    if (format_for_path(options->output) == format_find("html"))
        argp_error(state, "for the page, use `pyshim export -o %s`", options->output);
    options_follow_output(options->output, &options->format);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct report_options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->format;
        state->child_inputs[1] = &options->input;
        break;
    case 'v':
        options->view = view_find(argument);
        if (!options->view)
            argp_error(state, "there is no view '%s'; --help lists them", argument);
        break;
    case 'n':
        options->shape.limit = options_limit(argument, state);
        break;
    case OPTION_SORT:
        options->shape.by_total = strcmp(argument, "total") == 0;
        if (!options->shape.by_total && strcmp(argument, "self") != 0)
            argp_error(state, "sort by self or total, not by '%s'", argument);
        break;
    case OPTION_MIN_PERCENT:
        options->shape.min_share = options_percent(argument, state);
        break;
    case OPTION_DEPTH:
        options->shape.max_depth = options_limit(argument, state);
        break;
    case 'o':
        options->output = argument;
        break;
    case ARGP_KEY_END:
        check_options(options, state);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static int compare_views(const void *left, const void *right)
{
    const struct view *a = left, *b = right;
    return a->rank - b->rank;
}

static char *list_views(int key, const char *text, void *input)
{
    (void)input;
    if (key != ARGP_KEY_HELP_POST_DOC)
        return (char *)text;
    struct view *views = NULL;
    REGISTRY_FOR_EACH (view, entry)
        arrput(views, **entry);
    if (views)
        qsort(views, arrlenu(views), sizeof *views, compare_views);
    char *help = xstrdup("Views:\n");
    for (size_t i = 0; i < arrlenu(views); i++)
        help = options_list_choice(help, views[i].name, views[i].summary);
    arrfree(views);
    return reconcat(help, help, "\n", text, NULL);
}

/* Takes over `samples`. */
static struct sheet build_sheet(const struct report_options *options, struct sample *samples,
                                const char *group)
{
    struct query query = options->input.query;
    query.group_by = NULL;
    int64_t idle_ns = view_drop_idle(options->view, options->input.profile, &samples);
    struct analysis *analysis = analysis_of_samples(options->input.profile, &query, samples);
    struct sheet sheet = {.view = options->view->name,
                          .metric = query.metric,
                          .total = analysis->total,
                          .group = group};
    options->view->build(analysis, &options->shape, &sheet);
    view_say_idle(&sheet, idle_ns);
    analysis_free(analysis);
    return sheet;
}

static void write_report(const struct report_options *options, FILE *out)
{
    const struct input *input = &options->input;
    struct sample *samples =
        selection_new(input->profile, input->query.metric, &input->query.filter);
    if (!arrlen(samples) && !filter_is_empty(&input->query.filter))
        command_warn("no sample passes the filters; `pyshim info` lists what the capture holds");
    struct sheet *sheets = NULL;
    struct group *groups = NULL;
    if (input->query.group_by) {
        groups = groups_new(input->profile, samples, input->query.group_by);
        arrfree(samples);
    } else {
        arrput(sheets, build_sheet(options, samples, NULL));
    }
    for (size_t i = 0; i < arrlenu(groups); i++) {
        arrput(sheets, build_sheet(options, groups[i].samples, groups[i].name));
        groups[i].samples = NULL;
    }
    progress_clear();
    sheets_write(sheets, arrlenu(sheets), options->format, out);
    for (size_t i = 0; i < arrlenu(sheets); i++)
        sheet_free(&sheets[i]);
    arrfree(sheets);
    groups_free(groups);
}

bool command_print_summary(const char *path, struct error *error)
{
    struct report_options options = {.view = view_find("summary"), .shape.brief = true};
    arrput(options.input.paths, path);
    bool loaded = input_load(&options.input, error);
    if (loaded)
        write_report(&options, stderr);
    input_free(&options.input);
    return loaded;
}

static bool report_to_output(struct report_options *options, struct error *error)
{
    if (!options->input.query.metric)
        options->input.query.metric = options->view->metric;
    if (!options->shape.limit && options->format != SHEET_TEXT)
        options->shape.limit = SIZE_MAX;
    if (!options->shape.limit)
        options->shape.limit = options->view->text_rows ?: DEFAULT_TEXT_ROWS;
    struct output_file file;
    if (!input_load(&options->input, error) || !input_open_output(&file, options->output, error))
        return false;
    write_report(options, file.stream);
    if (options->view != view_find("summary")) /* which has them in it */
        input_print_notes(&options->input);
    return output_file_close(&file, true, error);
}

static int run_report(int argc, char **argv)
{
    const struct argp argp = {
        .options = option_list,
        .parser = parse_option,
        .args_doc = "[CAPTURE...]",
        .doc = "Show where the time went. A CAPTURE is a file or a folder of them; the default "
               "is the newest in this folder.\v"
               "Example:\n  pyshim report --view bottom-up --thread 'worker*' --since 2s",
        .children =
            (const struct argp_child[]){{.argp = &options_sheet_argp}, {.argp = &input_argp}, {0}},
        .help_filter = list_views,
    };
    struct report_options options = {
        .view = view_find("summary"), .shape.min_share = DEFAULT_MIN_SHARE, .output = "-"};
    argp_parse(&argp, argc, argv, 0, NULL, &options);
    struct error error;
    bool done = report_to_output(&options, &error);
    input_free(&options.input);
    return done ? STATUS_DONE : command_fail(&error);
}

static const struct command report = {
    .name = "report",
    .summary = "Show the hottest lines and functions",
    .rank = 20,
    .run = run_report,
};
REGISTRY_ADD(command, report);
