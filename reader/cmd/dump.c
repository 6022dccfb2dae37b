/* pyshim dump */
#include <argp.h>
#include <string.h>

#include "analysis/states.h"
#include "base/json.h"
#include "base/quantity.h"
#include "capture/request.h"
#include "cmd/command.h"

enum {
    OPTION_JSON = 0x100,
    OPTION_ALL_FRAMES,
};

struct dump_options {
    struct request request;
    bool json;
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct dump_options *options = state->input;
    if (key == OPTION_JSON)
        options->json = true;
    else if (key == OPTION_ALL_FRAMES)
        options->request.kind = REQUEST_DUMP_ALL_FRAMES;
    else if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "give a process id");
    else if (key != ARGP_KEY_ARG || state->arg_num > 0)
        return ARGP_ERR_UNKNOWN;
    else if (!(options->request.pid = command_pid(argument)))
        argp_error(state, "'%s' is not a process id", argument);
    return 0;
}

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static void print_text(const char *before, const json_t *object, const char *key, const char *after)
{
    char *text = text_printable(text_at(object, key));
    if (*text)
        printf("%s%s%s", before, text, after);
    free(text);
}

static void print_thread(const json_t *thread)
{
    enum event_kind state = 0;
    while (state < EVENT_IDLE && strcmp(states_key(state), text_at(thread, "state")) != 0)
        state++;
    printf("\nThread %lld", json_integer_value(json_object_get(thread, "tid")));
    print_text(" \"", thread, "name", "\"");
    printf(": %s", states_title(state));
    const json_t *waited = json_object_get(thread, "waited_ns");
    if (json_is_integer(waited))
        printf(" (%s)", quantity_time(json_integer_value(waited)).text);
    puts(json_is_true(json_object_get(thread, "holds_gil")) ? ", holds the GIL" : "");
    const json_t *frames = json_object_get(thread, "frames");
    for (size_t i = 0; i < json_array_size(frames); i++) {
        print_text("    ", json_array_get(frames, i), "label", "\n");
        print_text("        ", json_array_get(frames, i), "source", "\n");
    }
}

static void print_process(const json_t *process)
{
    printf("Process %lld", json_integer_value(json_object_get(process, "pid")));
    print_text(" (Python ", process, "python", ")");
    print_text(": ", process, "command", "");
    puts("");
    const json_t *threads = json_object_get(process, "threads");
    for (size_t i = 0; i < json_array_size(threads); i++)
        print_thread(json_array_get(threads, i));
}

static int run(int argc, char **argv)
{
    const struct argp parser = {
        .options = (const struct argp_option[]){{"json", OPTION_JSON, NULL, 0, "Write JSON", 0},
                                                {"all-frames", OPTION_ALL_FRAMES, NULL, 0,
                                                 "Show the interpreter's frames too", 0},
                                                {0}},
        .parser = parse,
        .args_doc = "PID",
        .doc = "Print the state and the mixed stack, innermost frame first, of each thread of a "
               "profiled process. It may be paused or deadlocked, and is not disturbed.\v"
               "Example:\n  pyshim dump 4242",
    };
    struct dump_options options = {.request.kind = REQUEST_DUMP};
    argp_parse(&parser, argc, argv, 0, NULL, &options);
    struct error error;
    json_t *process = request_fetch(&options.request, &error);
    if (!process)
        return command_fail(&error);
    if (options.json) {
        json_dumpf(process, stdout, JSON_INDENT(2));
        puts("");
    } else {
        print_process(process);
    }
    json_decref(process);
    return STATUS_DONE;
}

static const struct command dump = {"dump", "Print what each thread of a process is doing now", 85,
                                    run};
REGISTRY_ADD(command, dump);
