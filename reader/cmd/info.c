/* pyshim info */
#include "output/info.h"
#include "cmd/command.h"
#include "cmd/input.h"

enum {
    OPTION_JSON = 0x100
};

struct info_options {
    struct input input;
    bool json;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    (void)argument;
    struct info_options *options = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &options->input;
    else if (key == OPTION_JSON)
        options->json = true;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static int run_info(int argc, char **argv)
{
    const struct argp argp = {
        .options =
            (const struct argp_option[]){
                {"json", OPTION_JSON, NULL, 0, "Write JSON, with every thread and module", 0}, {0}},
        .parser = parse_option,
        .args_doc = "[CAPTURE...]",
        .doc = "Describe a capture, by default the newest in this folder.\v"
               "Example:\n  pyshim info --json",
        .children = (const struct argp_child[]){{.argp = &input_captures_argp}, {0}},
    };
    struct info_options options = {0};
    argp_parse(&argp, argc, argv, 0, NULL, &options);
    struct error error;
    bool loaded = input_load(&options.input, &error);
    if (loaded)
        (options.json ? info_write_json : info_write_text)(options.input.profile,
                                                           options.input.files, stdout);
    input_free(&options.input);
    return loaded ? STATUS_DONE : command_fail(&error);
}

static const struct command info = {
    .name = "info",
    .summary = "Describe a capture: its processes, clock and losses",
    .rank = 50,
    .run = run_info,
};
REGISTRY_ADD(command, info);
