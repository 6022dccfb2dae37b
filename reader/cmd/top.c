/* pyshim top */
#include <unistd.h>

#include "base/containers.h"
#include "base/moment.h"
#include "capture/request.h"
#include "cmd/command.h"
#include "cmd/input.h"
#include "output/top.h"

#define DEFAULT_SPAN_NS (10 * NS_PER_S)
#define LONGEST_SPAN_NS (86400 * NS_PER_S)

enum {
    OPTION_LAST = 0x100
};

struct top_options {
    struct input input;
    int64_t span_ns;
};

static void check_options(struct input *input, struct argp_state *state)
{
    struct query *query = &input->query;
    if (!query->metric)
        query->metric = &metrics[METRIC_CPU];
    if (arrlen(input->paths) != 1)
        argp_error(state, "name one process id, capture or folder");
    if (input->since || input->until || query->group_by || query->metric->sum != SUM_EVENTS)
        argp_error(state, "--since, --until, --group-by and the metrics peak and leaked need more "
                          "than the last seconds; use `pyshim report`");
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct top_options *options = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &options->input;
    else if (key == ARGP_KEY_END)
        check_options(&options->input, state);
    else if (key != OPTION_LAST)
        return ARGP_ERR_UNKNOWN;
    else if (!moment_parse(argument, 0, 0, &options->span_ns) || options->span_ns <= 1 ||
             options->span_ns > LONGEST_SPAN_NS)
        argp_error(state, "'%s' is not a time such as 30s or 5m, of up to a day", argument);
    return 0;
}

static bool watch(struct top_options *options, struct error *error)
{
    const char *path = options->input.paths[0];
    struct request request = {.kind = REQUEST_STATUS, .pid = command_pid(path)};
    struct request_status status;
    if (request.pid && access(path, F_OK) != 0) {
        if (!request_ask(&request, &status, error))
            return false;
        path = status.capture;
    }
    input_end_lists(&options->input);
    struct follow follow = follow_new(path, options->span_ns);
    bool done = top_run(&follow, &options->input.query, error);
    follow_free(&follow);
    return done;
}

static int run_top(int argc, char **argv)
{
    static const struct argp_option option_list[] = {
        {"last", OPTION_LAST, "TIME", 0, "How far to look back; the default is 10s", 0}, {0}};
    const struct argp argp = {
        .options = option_list,
        .parser = parse_option,
        .args_doc = "PID|CAPTURE",
        .doc = "Watch the hot lines and functions of a run that is being recorded.\v"
               "Example:\n  pyshim top 4242 --last 30s",
        .children = (const struct argp_child[]){{.argp = &input_argp}, {0}},
    };
    struct top_options options = {.span_ns = DEFAULT_SPAN_NS};
    argp_parse(&argp, argc, argv, 0, NULL, &options);
    struct error error;
    bool done = watch(&options, &error);
    input_free(&options.input);
    return done ? STATUS_DONE : command_fail(&error);
}

static const struct command top = {
    .name = "top",
    .summary = "Watch a running program's hot lines and functions",
    .rank = 60,
    .run = run_top,
};
REGISTRY_ADD(command, top);
