#include <argp.h>

#include "base/containers.h"
#include "capture/child.h"
#include "cmd/command.h"
#include "cmd/record_page.h"
#include "launch/settings.h"

#define FIRST_KEY 256 /* for settings with no short option */

static int key_of(const struct setting *setting)
{
    return setting->letter ? setting->letter : FIRST_KEY + (int)(setting - settings_table);
}

static struct argp_option *options_of_settings(void)
{
    struct argp_option *options = NULL;
    for (const struct setting *setting = settings_table; setting->variable; setting++) {
        struct argp_option option = {setting->option, key_of(setting), setting->argument,
                                     .doc = xasprintf("%s [%s]", setting->help, setting->variable)};
        arrput(options, option);
    }
    arrput(options, (struct argp_option){0});
    return options;
}

/* An option is its variable, which the shim and the recorder read. */
static error_t parse(int key, char *argument, struct argp_state *state)
{
    if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "name a command to run, such as: pyshim record -- python3 app.py");
    if (key == ARGP_KEY_ARGS) {
        *(char ***)state->input = state->argv + state->next;
        return 0;
    }
    for (const struct setting *setting = settings_table; setting->variable; setting++) {
        if (key != key_of(setting))
            continue;
        struct settings scratch;
        const char *text = argument ? argument : "1";
        const char *expected = setting->parse(text, (char *)&scratch + setting->field);
        if (expected)
            argp_error(state, "--%s must be %s", setting->option, expected);
        setenv(setting->variable, text, 1);
        return 0;
    }
    return ARGP_ERR_UNKNOWN;
}

static int run(int argc, char **argv)
{
    struct argp_option *options = options_of_settings();
    struct argp parser = {
        options, parse, "[--] COMMAND...",
        .doc =
            "Run COMMAND under the profiler, print a short summary on stderr, and exit as "
            "COMMAND did. Each option is also the variable in brackets, for use with "
            "LD_PRELOAD=libpyshim.so. With -o NAME.html it also writes the HTML report, and keeps "
            "the capture as NAME.pyshim."
            "\vExample: pyshim record -o app.pyshim -- python3 app.py"};
    char **command;
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &command);
    for (size_t i = 0; i < arrlenu(options); i++)
        free((char *)options[i].doc);
    arrfree(options);

    struct settings settings;
    struct launch_failure failure;
    struct child_result result;
    struct error error;
    bool makes_page = record_page_prepare();
    if (!settings_read(&settings, &failure)) {
        error_set(&error, "%s", failure.text);
        command_fail(&error);
        return STATUS_USAGE;
    }
    if (!child_run(command, &result, &error) ||
        (!settings.quiet && !command_print_summary(result.capture, &error)) ||
        (makes_page && !record_page_write(result.capture, settings.quiet, &error)))
        command_fail(&error);
    child_exit_alike(result.status);
}

static const struct command record = {"record", "Run a command and profile it", 0, run};
REGISTRY_ADD(command, record);
