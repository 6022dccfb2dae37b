#include <argp.h>
#include <stdio.h>

#include "base/containers.h"
#include "base/quantity.h"
#include "base/text.h"
#include "capture/request.h"
#include "cmd/command.h"
#include "pyshim/time.h"

static const char *const actions[] = {
    [REQUEST_STATUS] = "status", [REQUEST_PAUSE] = "pause", [REQUEST_RESUME] = "resume",
    [REQUEST_STOP] = "stop",     [REQUEST_MARK] = "mark",
};

static void parse_argument(struct request *request, const char *argument, struct argp_state *state)
{
    if (state->arg_num == 0) {
        request->pid = command_pid(argument);
        if (!request->pid)
            argp_error(state, "'%s' is not a process id", argument);
    } else if (state->arg_num == 1) {
        while (request->kind <= REQUEST_MARK && strcmp(argument, actions[request->kind]) != 0)
            request->kind++;
        if (request->kind > REQUEST_MARK)
            argp_error(state, "'%s' is not pause, resume, stop, status or mark", argument);
    } else if (state->arg_num > 2 || request->kind != REQUEST_MARK) {
        argp_error(state, "too many arguments");
    } else if (snprintf(request->text, sizeof request->text, "%s", argument) >= WIRE_WORDS_MAX) {
        argp_error(state, "a mark's text must be under %d bytes", WIRE_WORDS_MAX);
    }
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    if (key == ARGP_KEY_ARG)
        parse_argument(state->input, argument, state);
    else if (key != ARGP_KEY_END)
        return ARGP_ERR_UNKNOWN;
    else if (state->arg_num < 2)
        argp_error(state, "give a process id and what to do");
    return 0;
}

static void print_status(const struct request_status *status)
{
    char *capture = text_printable(status->capture);
    printf("state      %s\n", status->is_paused ? "paused" : "recording");
    printf("capture    %s\n", capture);
    printf("rate       %.0f Hz\n", (double)TIME_SECOND / (double)status->period_ns);
    printf("processes  %u\n", status->process_count);
    printf("threads    %u\n", status->thread_count);
    printf("cpu        %s\n", quantity_time((int64_t)status->cpu_ns).text);
    printf("lost       %s\n", quantity_count((int64_t)status->lost).text);
    free(capture);
}

static int run(int argc, char **argv)
{
    static const struct argp parser = {
        .parser = parse,
        .args_doc = "PID pause|resume|stop|status\nPID mark [TEXT]",
        .doc = "Steer the run that process PID is part of. `stop` finishes the capture, and the "
               "program runs on. `mark` puts a named moment on the timeline.\v"
               "Example:\n  pyshim ctl 4242 mark 'cache warm'",
    };
    struct request request = {.text = "mark"};
    argp_parse(&parser, argc, argv, 0, NULL, &request);
    struct request_status status;
    struct error error;
    if (!request_ask(&request, &status, &error))
        return command_fail(&error);
    if (request.kind == REQUEST_STATUS)
        print_status(&status);
    return STATUS_DONE;
}

static const struct command ctl = {"ctl", "Pause, resume, stop or mark a running capture", 90, run};
REGISTRY_ADD(command, ctl);
