/* pyshim diff */
#include "base/containers.h"
#include "cmd/command.h"
#include "cmd/input.h"
#include "cmd/options.h"
#include "output/diff_sheet.h"

enum {
    DEFAULT_TEXT_ROWS = 15,
    OPTION_FAIL_ABOVE = 0x100,
    OPTION_ALL,
    OPTION_JSON,
    OPTION_CSV,
};

struct diff_options {
    struct input inputs[SIDE_COUNT];
    enum side side; /* that this pass over the arguments fills */
    const char *format_name, *output;
    const struct format *drawn; /* NULL for tables */
    enum sheet_format format;
    size_t limit;
    bool with_noise;
    double fail_above; /* below 0 for never */
};

static const struct argp_option option_list[] = {
    {"fail-above", OPTION_FAIL_ABOVE, "PERCENT", 0,
     "Exit with 1 if the total grew by more than this, and by more than sampling noise", 0},
    {"all", OPTION_ALL, NULL, 0, "Show changes within sampling noise too, as JSON and CSV do", 0},
    {"limit", 'n', "ROWS", 0, "Rows of each table; 0 for all", 0},
    {"format", 'f', "FORMAT", 0, "text (the default), json, csv or html", 0},
    {"json", OPTION_JSON, NULL, 0, "The same as --format json", 0},
    {"csv", OPTION_CSV, NULL, 0, "The same as --format csv", 0},
    {"output", 'o', "FILE", 0, "Write to a file; .json, .csv or .html implies that format", 0},
    {0},
};

static void choose_format(struct diff_options *options, struct argp_state *state)
{
    const char *name = options->format_name;
    const struct format *format = name ? format_find(name) : format_for_path(options->output);
    if (format && format->write_diff)
        options->drawn = format;
    else if (!name)
        options_follow_output(options->output, &options->format);
    else if (!options_sheet_format(name, &options->format))
        argp_error(state, "choose the format text, json, csv or html, not '%s'", name);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct diff_options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->inputs[options->side];
        break;
    case ARGP_KEY_ARG:
        if (state->arg_num == options->side)
            arrput(options->inputs[options->side].paths, argument);
        break;
    case OPTION_FAIL_ABOVE:
        options->fail_above = options_percent(argument, state);
        break;
    case OPTION_ALL:
        options->with_noise = true;
        break;
    case 'n':
        options->limit = options_limit(argument, state);
        break;
    case 'f':
        options->format_name = argument;
        break;
    case OPTION_JSON:
    case OPTION_CSV:
        options->format_name = key == OPTION_JSON ? "json" : "csv";
        break;
    case 'o':
        options->output = argument;
        break;
    case ARGP_KEY_END:
        if (state->arg_num != SIDE_COUNT)
            argp_error(state, "name two captures: the old and the new");
        choose_format(options, state);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static bool write_diff(const struct diff_options *options, const struct diff *diff,
                       struct error *error)
{
    struct output_file file;
    if (!input_open_output(&file, options->output, error))
        return false;
    if (options->drawn)
        return output_file_close(&file, options->drawn->write_diff(diff, file.stream, error),
                                 error);
    bool text = options->format == SHEET_TEXT;
    size_t usual_limit = text ? DEFAULT_TEXT_ROWS : SIZE_MAX;
    struct sheet sheet = diff_sheet(diff, options->limit ? options->limit : usual_limit,
                                    options->with_noise || !text);
    sheets_write(&sheet, 1, options->format, file.stream);
    sheet_free(&sheet);
    return output_file_close(&file, true, error);
}

static bool check_growth(const struct change *whole, double allowed, struct error *error)
{
    double old = (double)whole->self[SIDE_OLD], growth = (double)change_delta(whole);
    if (allowed < 0 || growth <= allowed * old || !change_beyond_noise(whole))
        return true;
    fflush(stdout);
    return error_set(error, "the total grew by %.1f%%, more than the %g%% of --fail-above",
                     100 * growth / old, 100 * allowed);
}

static bool compare(struct diff_options *options, struct error *error)
{
    struct analysis *sides[SIDE_COUNT];
    if (!input_load(&options->inputs[SIDE_OLD], error) ||
        !input_load(&options->inputs[SIDE_NEW], error))
        return false;
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        input_print_notes(&options->inputs[side]);
        sides[side] = analysis_new(options->inputs[side].profile, &options->inputs[side].query);
    }
    struct diff *diff = diff_new(sides[SIDE_OLD], sides[SIDE_NEW]);
    bool done =
        write_diff(options, diff, error) && check_growth(&diff->whole, options->fail_above, error);
    diff_free(diff);
    analysis_free(sides[SIDE_OLD]);
    analysis_free(sides[SIDE_NEW]);
    return done;
}

static int run_diff(int argc, char **argv)
{
    const struct argp argp = {
        .options = option_list,
        .parser = parse_option,
        .args_doc = "OLD NEW",
        .doc = "Rank what changed between two captures, by line and by function. Filters apply "
               "to both.\v"
               "Example:\n  pyshim diff main.pyshim branch.pyshim --fail-above 10",
        .children = (const struct argp_child[]){{.argp = &input_argp}, {0}},
    };
    struct diff_options options = {.output = "-", .fail_above = -1};
    for (options.side = SIDE_OLD; options.side < SIDE_COUNT; options.side++)
        argp_parse(&argp, argc, argv, 0, NULL, &options);
    struct error error;
    bool done = compare(&options, &error);
    input_free(&options.inputs[SIDE_OLD]);
    input_free(&options.inputs[SIDE_NEW]);
    return done ? STATUS_DONE : command_fail(&error);
}

static const struct command diff = {
    .name = "diff",
    .summary = "Compare two captures",
    .rank = 45,
    .run = run_diff,
};
REGISTRY_ADD(command, diff);
