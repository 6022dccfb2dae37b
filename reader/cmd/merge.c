/* pyshim merge */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/containers.h"
#include "base/output_file.h"
#include "base/progress.h"
#include "cmd/command.h"
#include "cmd/input.h"
#include "store/writer.h"

/* Events are written in batches, so memory follows the distinct stacks, not the samples. */
enum {
    BATCH_EVENTS = 1 << 18
};

struct merge_options {
    struct input input;
    const char *output;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct merge_options *options = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &options->input;
    else if (key == 'o')
        options->output = argument;
    else if (key != ARGP_KEY_SUCCESS)
        return ARGP_ERR_UNKNOWN;
    else if (!options->input.paths || !options->output || strcmp(options->output, "-") == 0)
        argp_error(state, "name the captures, and with -o the file to write");
    return 0;
}

static bool check_output(const struct merge_options *options, struct error *error)
{
    struct stat output, input;
    if (stat(options->output, &output) != 0)
        return true;
    for (size_t i = 0; i < arrlenu(options->input.files); i++)
        if (stat(options->input.files[i], &input) == 0 && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            return error_set(error, "%s is one of the captures to merge; choose another name",
                             options->output);
    return true;
}

static bool copy_captures(struct input *input, struct store_writer *writer, struct error *error)
{
    struct profile *profile = input->profile;
    for (size_t i = 0; i < arrlenu(input->files); i++) {
        progress_show("merging", i, arrlenu(input->files));
        if (!input_add_file(input, input->files[i], error) ||
            (arrlen(profile->events) >= BATCH_EVENTS &&
             !store_writer_flush(writer, profile, error)))
            return false;
    }
    input_name_missing(input);
    return store_writer_flush(writer, profile, error);
}

static bool merge_captures(struct merge_options *options, struct error *error)
{
    struct input *input = &options->input;
    struct output_file file;
    if (!input_find(input, error) || !check_output(options, error) ||
        !output_file_open(&file, options->output, error))
        return false;
    progress_enable();
    input->profile = profile_new();
    struct store_writer *writer = store_writer_new(fcntl(fileno(file.stream), F_DUPFD_CLOEXEC, 0));
    bool copied = copy_captures(input, writer, error);
    progress_clear();
    struct error later;
    bool closed = store_writer_close(writer, input->profile->complete, copied ? error : &later);
    input_print_notes(input);
    return output_file_close(&file, copied && closed, error);
}

static int run_merge(int argc, char **argv)
{
    const struct argp argp = {
        .options =
            (const struct argp_option[]){{"output", 'o', "FILE", 0, "The capture to write", 0},
                                         {0}},
        .parser = parse_option,
        .args_doc = "CAPTURE... -o FILE",
        .doc = "Combine captures, or folders of them, into one. Each process keeps its host and "
               "rank.\v"
               "Example:\n  pyshim merge ranks/ -o job.pyshim",
        .children = (const struct argp_child[]){{.argp = &input_captures_argp}, {0}},
    };
    struct merge_options options = {0};
    argp_parse(&argp, argc, argv, 0, NULL, &options);
    struct error error;
    bool done = merge_captures(&options, &error);
    input_free(&options.input);
    return done ? STATUS_DONE : command_fail(&error);
}

static const struct command merge = {
    .name = "merge",
    .summary = "Combine captures into one",
    .rank = 47,
    .run = run_merge,
};
REGISTRY_ADD(command, merge);
