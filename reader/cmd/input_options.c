/* The options of struct input. */
#include "base/containers.h"
#include "base/moment.h"
#include "cmd/input.h"

enum {
    OPTION_THREAD = 0x1000,
    OPTION_PROCESS,
    OPTION_SINCE,
    OPTION_UNTIL,
    OPTION_MATCH,
    OPTION_EXCLUDE,
    OPTION_LABEL,
    OPTION_GROUP_BY,
    OPTION_ALL_FRAMES,
    OPTION_FULL_NAMES,
    OPTION_OWN,
    OPTION_SOURCE_DIR,
    OPTION_DEBUG_DIR,
};

static const struct argp_option capture_options[] = {
    {"debug-search-dir", OPTION_DEBUG_DIR, "FOLDER", 0,
     "Look here too for binaries and their debug data", 30},
    {0},
};

static error_t parse_captures(int key, char *argument, struct argp_state *state)
{
    struct input *input = state->input;
    if (key == ARGP_KEY_ARG)
        arrput(input->paths, argument);
    else if (key == OPTION_DEBUG_DIR)
        arrput(input->debug_dirs, argument);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

const struct argp input_captures_argp = {.options = capture_options, .parser = parse_captures};

static const struct argp_option query_options[] = {
    {NULL, 0, NULL, 0, "What to count:", 10},
    {"metric", 'm', "METRIC", 0,
     "cpu (the default); wall, gil-wait, lock-wait or await of a run with --wall; allocated, "
     "peak or leaked of a run with --memory",
     0},
    {"thread", OPTION_THREAD, "ID|NAME", 0, "Only these threads; the name may be a glob", 0},
    {"process", OPTION_PROCESS, "WHICH", 0,
     "Only these processes: a pid, rank:N, host:NAME or a part of the command", 0},
    {"since", OPTION_SINCE, "TIME", 0,
     "From 1.5s after the start, -10m before the end, 14:30 or '2027-01-02 14:30'", 0},
    {"until", OPTION_UNTIL, "TIME", 0, "Up to a time, given as for --since", 0},
    {"match", OPTION_MATCH, "REGEX", 0, "Only stacks with a matching function, FILE:LINE or module",
     0},
    {"exclude", OPTION_EXCLUDE, "REGEX", 0,
     "Only stacks with no matching function, FILE:LINE or module", 0},
    {"label", OPTION_LABEL, "KEY[=VALUE]", 0, "Only work with this label", 0},
    {"group-by", OPTION_GROUP_BY, "KEY", 0, "Divide by thread, process, host, rank or a label", 0},
    {NULL, 0, NULL, 0, "How to show frames:", 20},
    {"all-frames", OPTION_ALL_FRAMES, NULL, 0,
     "Keep the interpreter's calls, binding glue and import machinery", 0},
    {"full-names", OPTION_FULL_NAMES, NULL, 0, "Keep templates and arguments in native names", 0},
    {"own", OPTION_OWN, "TEXT", 0,
     "Count Python files whose path has this text as your code, though they are installed", 0},
    {"source-search-dir", OPTION_SOURCE_DIR, "FOLDER", 0, "Look here too for source files", 30},
    {0},
};

static void add_pattern(regex_t **patterns, const char *text, struct argp_state *state)
{
    regex_t pattern;
    int failure = regcomp(&pattern, text, REG_EXTENDED | REG_NOSUB);
    if (failure) {
        char reason[128];
        regerror(failure, &pattern, reason, sizeof reason);
        argp_error(state, "'%s' is not a regular expression: %s", text, reason);
    }
    arrput(*patterns, pattern);
}

static const char *checked_time(const char *text, struct argp_state *state)
{
    if (!moment_parse(text, 0, 0, &(int64_t){0}))
        argp_error(state, "'%s' is not a time such as 1.5s, -10m, 14:30 or '2027-01-02 14:30'",
                   text);
    return text;
}

static error_t parse_query(int key, char *argument, struct argp_state *state)
{
    struct input *input = state->input;
    struct query *query = &input->query;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = input;
        break;
    case 'm':
        query->metric = metric_find(argument);
        if (!query->metric)
            argp_error(state,
                       "there is no metric '%s'; choose cpu, wall, gil-wait, lock-wait, await, "
                       "allocated, peak or leaked",
                       argument);
        break;
    case OPTION_THREAD:
        arrput(query->filter.threads, argument);
        break;
    case OPTION_PROCESS:
        arrput(query->filter.processes, argument);
        break;
    case OPTION_LABEL:
        arrput(query->filter.labels, argument);
        break;
    case OPTION_SINCE:
        input->since = checked_time(argument, state);
        break;
    case OPTION_UNTIL:
        input->until = checked_time(argument, state);
        break;
    case OPTION_MATCH:
        add_pattern(&query->filter.matches, argument, state);
        break;
    case OPTION_EXCLUDE:
        add_pattern(&query->filter.excludes, argument, state);
        break;
    case OPTION_GROUP_BY:
        query->group_by = argument;
        break;
    case OPTION_ALL_FRAMES:
        query->display.all_frames = true;
        break;
    case OPTION_FULL_NAMES:
        query->display.full_names = true;
        break;
    case OPTION_SOURCE_DIR:
        arrput(input->source_dirs, argument);
        break;
    case OPTION_OWN:
        arrput(query->display.own, argument);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp_child query_children[] = {{.argp = &input_captures_argp}, {0}};

const struct argp input_argp = {
    .options = query_options, .parser = parse_query, .children = query_children};
