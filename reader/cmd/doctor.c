/* Says what works here. The interpreter is judged by a short real recording, not by its looks. */
#include <argp.h>
#include <errno.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/text.h"
#include "capture/child.h"
#include "cmd/command.h"
#include "launch/clocks.h"
#include "launch/settings.h"
#include "store/reader.h"

/* Any version of Python can run it. */
#define TRIAL "import os\nwhile os.times()[0] < 0.1: sum(range(10000))"

enum verdict {
    FINE,
    LIMITED,
    BROKEN,
};

static bool found_problem;

__attribute__((format(printf, 2, 3))) static void say(enum verdict verdict, const char *format, ...)
{
    static const char *const labels[] = {"ok", "warning", "problem"};
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    char *printable = text_printable(text);
    printf("%-8s %s\n", labels[verdict], printable);
    free(printable);
    free(text);
    found_problem |= verdict == BROKEN;
}

static void check_kernel(void)
{
    struct utsname system;
    uname(&system);
    if (strverscmp(system.release, "4.15") < 0)
        say(LIMITED, "Linux %s is older than 4.15, the oldest that is supported.", system.release);
    else if (!clocks_may_time_kernel())
        say(LIMITED, "Linux %s is supported, but " CLOCKS_KERNEL_UNTIMED ".", system.release);
    else
        say(FINE, "Linux %s is supported.", system.release);
}

static bool is_too_paranoid(void)
{
    int level = 0;
    FILE *file = fopen("/proc/sys/kernel/perf_event_paranoid", "re");
    if (!file)
        return false;
    bool is_known = fscanf(file, "%d", &level) == 1;
    fclose(file);
    return is_known && level > 2;
}

static const char *perf_remedy(int refusal)
{
    if (refusal == EACCES && is_too_paranoid())
        return "An administrator can allow them with `sysctl kernel.perf_event_paranoid=2`.";
    if (prctl(PR_GET_SECCOMP) > 0)
        return "A seccomp filter is in force: let it pass perf_event_open (for Docker, run with "
               "`--cap-add PERFMON`).";
    if (refusal == ENOSYS || refusal == ENOENT || refusal == ENODEV)
        return "This kernel or sandbox has none.";
    return "Ask an administrator whether a security module forbids perf_event_open.";
}

static void check_clock(const struct settings *settings)
{
    if (settings->clock == SETTINGS_CLOCK_TIMER) {
        say(FINE, "The clock will be `timer`, as PYSHIM_CLOCK asks.");
        return;
    }
    int refusal = clocks_perf_refusal();
    if (!refusal)
        say(FINE, "The clock will be `perf`, at the full sampling rate.");
    else if (settings->clock == SETTINGS_CLOCK_PERF)
        say(BROKEN, "PYSHIM_CLOCK asks for perf events, which are refused (%s). Unset it. %s",
            strerror(refusal), perf_remedy(refusal));
    else
        say(LIMITED,
            "The clock will be `timer`, since perf events are refused (%s). Profiles work, with at "
            "most one sample each kernel tick. %s",
            strerror(refusal), perf_remedy(refusal));
}

static void check_folder(const struct settings *settings)
{
    const char *output = settings->output ? settings->output : "";
    int length = (int)(lbasename(output) - output);
    char *folder = length ? xasprintf("%.*s", length, output) : xstrdup("./");
    if (strchr(folder, '%'))
        say(LIMITED, "The folder %s depends on the run. Make sure that it exists.", folder);
    else if (access(folder, W_OK | X_OK) == 0)
        say(FINE, "Captures can be written in %s", folder);
    else
        say(BROKEN,
            "Captures cannot be written in %s (%s). Set PYSHIM_OUTPUT or -o to another place.",
            folder, strerror(errno));
    free(folder);
}

/* NULL if no Python frame was seen. A wrapper script may have run other programs first. */
static const char *version_seen(const struct profile *profile)
{
    const char *version = NULL;
    for (size_t i = 1; i < arrlenu(profile->processes); i++)
        if (profile->processes[i].python)
            version = profile->strings[profile->processes[i].python];
    for (size_t i = 1; i < arrlenu(profile->functions); i++)
        if (profile->functions[i].kind == FUNCTION_PYTHON)
            return version;
    return NULL;
}

/* check_kernel and check_clock have said as much. */
static bool is_about_clocks(const char *note)
{
    return strcmp(note, CLOCKS_KERNEL_UNTIMED) == 0 ||
           text_starts_with(note, "perf events are refused");
}

static void judge_trial(const char *python, const struct profile *profile)
{
    const char *version = version_seen(profile);
    bool has_process = arrlenu(profile->processes) > 1;
    if (version)
        say(FINE,
            "%s is CPython %s and is supported: a trial run gave its Python and native stacks.",
            python, version);
    else if (arrlenu(profile->events))
        say(BROKEN,
            "%s is not supported: a trial run gave native stacks only. Use CPython 3.7 to 3.15.",
            python);
    else if (has_process)
        say(BROKEN, "A trial run of %s gave no samples. Is it a Python interpreter?", python);
    else
        say(BROKEN,
            "%s could not be profiled. It must be linked dynamically against glibc, and "
            "must not be set-user-ID or have file capabilities.",
            python);
    for (size_t i = 0; has_process && i < arrlenu(profile->notes); i++)
        if (!is_about_clocks(profile->strings[profile->notes[i]]))
            say(LIMITED, "%s", profile->strings[profile->notes[i]]);
}

static void run_trial(const char *python, const char *capture)
{
    for (const struct setting *setting = settings_table; setting->variable; setting++)
        unsetenv(setting->variable);
    setenv("PYSHIM_OUTPUT", capture, 1);
    setenv("PYSHIM_QUIET", "1", 1);
    fflush(stdout);

    struct child_result result;
    struct error error;
    struct profile *profile = profile_new();
    if (!child_run((char *[]){(char *)python, "-c", TRIAL, NULL}, &result, &error) ||
        !store_load(profile, result.capture, &error))
        say(BROKEN, "The trial run failed: %s", error.text);
    else if (result.status)
        say(BROKEN, "%s failed to run a two-line script. Is it a Python interpreter?", python);
    else
        judge_trial(python, profile);
    profile_free(profile);
}

static void check_interpreter(const char *python)
{
    char *capture = xasprintf("%spyshim-doctor-XXXXXX", choose_tmpdir());
    int fd = mkstemp(capture);
    if (fd < 0) {
        say(LIMITED, "%s was not tried, since %s cannot be written (%s). Set TMPDIR.", python,
            choose_tmpdir(), strerror(errno));
    } else {
        close(fd);
        run_trial(python, capture);
        unlink(capture);
    }
    free(capture);
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    if (key != ARGP_KEY_ARG || state->arg_num > 0)
        return ARGP_ERR_UNKNOWN;
    *(const char **)state->input = argument;
    return 0;
}

static int run(int argc, char **argv)
{
    static const struct argp parser = {
        NULL, parse, "[PYTHON]",
        .doc = "Say what works on this machine, which clock will be used, and whether PYTHON (by "
               "default python3) is supported, which a short trial run shows. The exit status is "
               "1 if there is a problem.\vExample: pyshim doctor .venv/bin/python"};
    const char *python = "python3";
    argp_parse(&parser, argc, argv, 0, NULL, &python);

    struct settings settings;
    struct launch_failure failure;
    check_kernel();
    if (settings_read(&settings, &failure)) {
        check_clock(&settings);
        check_folder(&settings);
    } else {
        say(BROKEN, "%s", failure.text);
    }
    check_interpreter(python);
    return found_problem ? STATUS_FAILED : STATUS_DONE;
}

static const struct command doctor = {"doctor", "Check this machine and an interpreter", 90, run};
REGISTRY_ADD(command, doctor);
