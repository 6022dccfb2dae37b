/* Finds the subcommand and runs it. */
#include <argp.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>

#include "base/containers.h"
#include "base/text.h"
#include "base/version.h"
#include "cmd/command.h"

REGISTRY_DECLARE(command);

const char *argp_program_version = "pyshim " PYSHIM_VERSION;

struct choice {
    const struct command *command;
    int first_argument;
};

void command_warn(const char *message)
{
    char *text = text_printable(message);
    fprintf(stderr, "pyshim: %s\n", text);
    free(text);
}

int command_fail(const struct error *error)
{
    command_warn(error->text);
    return STATUS_FAILED;
}

int command_pid(const char *text)
{
    char *end;
    long pid = strtol(text, &end, 10);
    return !*end && pid > 0 && pid <= INT_MAX ? (int)pid : 0;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct choice *choice = state->input;
    if (key == ARGP_KEY_NO_ARGS)
        argp_state_help(state, stderr,
                        ARGP_HELP_SHORT_USAGE | ARGP_HELP_DOC | ARGP_HELP_LONG |
                            ARGP_HELP_EXIT_ERR);
    if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    REGISTRY_FOR_EACH (command, entry)
        if (strcmp((*entry)->name, argument) == 0)
            choice->command = *entry;
    if (!choice->command)
        argp_error(state, "there is no command '%s'", text_printable(argument));
    choice->first_argument = state->next - 1;
    state->next = state->argc;
    return 0;
}

/* argp lists the commands as it would options, in the order of their groups. */
static struct argp_option *list_commands(void)
{
    struct argp_option *options = NULL;
    REGISTRY_FOR_EACH (command, entry) {
        struct argp_option option = {.name = (*entry)->name,
                                     .flags = OPTION_DOC | OPTION_NO_USAGE,
                                     .doc = (*entry)->summary,
                                     .group = (*entry)->rank + 1};
        if (option.doc)
            arrput(options, option);
    }
    arrput(options, (struct argp_option){0});
    return options;
}

static struct choice choose_command(int argc, char **argv)
{
    struct argp_option *options = list_commands();
    const struct argp argp = {
        .options = options,
        .parser = parse_option,
        .args_doc = "COMMAND [ARGUMENT...]",
        .doc = "Profile programs that mix Python and native code.\v"
               "`pyshim COMMAND --help` describes a command. Example:\n"
               "  pyshim record -- python3 app.py\n"
               "  pyshim report",
    };
    struct choice choice = {0};
    argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &choice);
    arrfree(options);
    return choice;
}

/* SIGPIPE is left as it came, since `record` passes it on. Where it is ignored, EPIPE is as quiet.
 */
static int finish_output(int status)
{
    if ((fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE || status != STATUS_DONE)
        return status;
    struct error error;
    error_set(&error, "cannot write the output: %m");
    return command_fail(&error);
}

int main(int argc, char **argv)
{
    argp_err_exit_status = STATUS_USAGE;
    xmalloc_set_program_name("pyshim");
    struct choice choice = choose_command(argc, argv);
    if (!choice.command)
        return STATUS_USAGE;
    static char name[64];
    snprintf(name, sizeof name, "pyshim %s", choice.command->name);
    argv[choice.first_argument] = name;
    return finish_output(
        choice.command->run(argc - choice.first_argument, argv + choice.first_argument));
}
