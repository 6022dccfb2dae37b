/* pyshim serve */
#include <signal.h>

#include "base/containers.h"
#include "cmd/command.h"
#include "cmd/input.h"
#include "serve/scrape.h"

enum {
    OPTION_ALLOW_HOST = 256
};

struct serve_options {
    struct input input;
    struct http_server server;
};

static const struct argp_option option_list[] = {
    {"listen", 'l', "[HOST:]PORT", 0, "The default is 127.0.0.1:6060; port 0 takes a free one", 0},
    {"allow-host", OPTION_ALLOW_HOST, "NAME", 0, "Answer clients that use this name for the server",
     0},
    {0},
};

/* Cuts `text` in two. */
static void parse_listen(struct http_server *server, char *text, struct argp_state *state)
{
    char *colon = strrchr(text, ':');
    server->port = colon != NULL ? colon + 1 : text;
    char *end = NULL;
    unsigned long port = strtoul(server->port, &end, 10);
    if (end == server->port || *end != '\0' || port > UINT16_MAX)
        argp_error(state,
                   "--listen takes a port, or an address such as 0.0.0.0:6060 or [::1]:6060");
    if (colon == NULL || colon == text)
        return;
    bool bracketed = *text == '[' && colon[-1] == ']';
    colon[bracketed ? -1 : 0] = '\0';
    server->host = text + bracketed;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct serve_options *options = state->input;
    const struct input *input = &options->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->input;
        break;
    case 'l':
        parse_listen(&options->server, argument, state);
        break;
    case OPTION_ALLOW_HOST:
        arrput(options->server.allowed_hosts, argument);
        break;
    case ARGP_KEY_END:
        if (arrlenu(input->paths) != 1)
            argp_error(state, "name one capture, or one folder of windows");
        if (input->query.metric || input->since || input->until)
            argp_error(state, "each request chooses its own metric and range of time");
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static bool serve(struct serve_options *options, struct error *error)
{
    input_end_lists(&options->input);
    struct scrape scrape = {.path = options->input.paths[0],
                            .query = options->input.query,
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    struct http_server server = options->server;
    server.answer = scrape_answer;
    server.context = &scrape;
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stops, NULL);
    if (!scrape_check(&scrape, error) || !http_start(&server, error))
        return false;
    char *message =
        xasprintf("serving %s" SCRAPE_PREFIX " to %s", server.url,
                  server.on_loopback ? "every user of this machine" : "anyone who can reach it");
    command_warn(message);
    free(message);
    sigwait(&stops, &(int){0});
    http_stop(&server);
    return true;
}

static int run_serve(int argc, char **argv)
{
    const struct argp argp = {
        .options = option_list,
        .parser = parse_option,
        .args_doc = "FOLDER|CAPTURE",
        .doc = "Answer Go's /debug/pprof/profile, wall, heap and allocs requests from a capture, "
               "which may still be growing.\v"
               "Example:\n  pyshim serve /var/lib/app/profile &\n"
               "  go tool pprof -top 'http://localhost:6060/debug/pprof/profile?seconds=10'",
        .children = (const struct argp_child[]){{.argp = &input_argp}, {0}},
    };
    struct serve_options options = {.server = {.host = "127.0.0.1", .port = "6060"}};
    argp_parse(&argp, argc, argv, 0, NULL, &options);
    struct error error;
    bool done = serve(&options, &error);
    arrfree(options.server.allowed_hosts);
    input_free(&options.input);
    return done ? STATUS_DONE : command_fail(&error);
}

static const struct command serve_command = {
    .name = "serve",
    .summary = "Offer a capture to pprof and to continuous profilers, over HTTP",
    .rank = 75,
    .run = run_serve,
};
REGISTRY_ADD(command, serve_command);
