/* pyshim export */
#include "base/containers.h"
#include "cmd/command.h"
#include "cmd/input.h"
#include "cmd/options.h"

REGISTRY_DECLARE(format);

struct export_options {
    struct input input;
    const struct format *format;
    const char *output;
};

static const struct argp_option option_list[] = {
    {"format", 'f', "FORMAT", 0, "One of those below; the default follows the output's name", 0},
    {"output", 'o', "FILE", 0, "Where to write; the default is - for stdout", 0},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct export_options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->input;
        break;
    case 'f':
        options->format = format_find(argument);
        if (!options->format)
            argp_error(state, "there is no format '%s'; --help lists them", argument);
        break;
    case 'o':
        options->output = argument;
        break;
    case ARGP_KEY_END:
        if (!options->format)
            options->format = format_for_path(options->output);
        if (!options->format)
            argp_error(state, "choose a --format; --help lists them");
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static char *list_formats(int key, const char *text, void *input)
{
    (void)input;
    if (key != ARGP_KEY_HELP_POST_DOC)
        return (char *)text;
    char *help = xstrdup("Formats:\n");
    REGISTRY_FOR_EACH (format, entry)
        help = options_list_choice(help, (*entry)->name, (*entry)->summary);
    return reconcat(help, help, "\n", text, NULL);
}

static int run_export(int argc, char **argv)
{
    const struct argp argp = {
        .options = option_list,
        .parser = parse_option,
        .args_doc = "[CAPTURE...]",
        .doc = "Write a capture, by default the newest in this folder, for another tool.\v"
               "Example:\n  pyshim export --format html -o profile.html",
        .children = (const struct argp_child[]){{.argp = &input_argp}, {0}},
        .help_filter = list_formats,
    };
    struct export_options options = {.output = "-"};
    argp_parse(&argp, argc, argv, 0, NULL, &options);
    struct error error;
    bool done = input_load(&options.input, &error) &&
                input_export(&options.input, options.format, options.output, &error);
    if (done)
        input_print_notes(&options.input);
    input_free(&options.input);
    return done ? STATUS_DONE : command_fail(&error);
}

static const struct command export = {
    .name = "export",
    .summary = "Write an HTML page, or a file for another tool",
    .rank = 40,
    .run = run_export,
};
REGISTRY_ADD(command, export);
