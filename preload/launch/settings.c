#include "launch/settings.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RATE_DEFAULT 997
#define RATE_MAX 20000

static const char *parse_text(const char *text, void *field)
{
    *(const char **)field = text;
    return NULL;
}

static const char *parse_switch(const char *text, void *field)
{
    *(bool *)field = strcmp(text, "1") == 0;
    return *(bool *)field || strcmp(text, "0") == 0 ? NULL : "0 or 1";
}

static const char *parse_rate(const char *text, void *field)
{
    char *end;
    long rate = strtol(text, &end, 10);
    if (*end || rate < 1 || rate > RATE_MAX)
        return "a whole number from 1 to 20000";
    *(uint64_t *)field = 1000000000 / (uint64_t)rate;
    return NULL;
}

static const char *parse_clock(const char *text, void *field)
{
    static const char *const names[] = {"auto", "perf", "timer"};
    for (enum settings_clock clock = 0; clock <= SETTINGS_CLOCK_TIMER; clock++) {
        if (strcmp(text, names[clock]) == 0) {
            *(enum settings_clock *)field = clock;
            return NULL;
        }
    }
    return "auto, perf or timer";
}

#define FIELD(name) offsetof(struct settings, name)

const struct setting settings_table[] = {
    {"PYSHIM_OUTPUT", "output", 'o', "FILE",
     "Write the capture to FILE, not PROGRAM.PID.pyshim. %p is the process id, %h the host, "
     "%t the time and %r the MPI or Slurm rank",
     parse_text, FIELD(output)},
    {"PYSHIM_RATE", "rate", 0, "HZ", "Samples per CPU second of each thread (default 997)",
     parse_rate, FIELD(period_ns)},
    {"PYSHIM_CLOCK", "clock", 0, "CLOCK",
     "perf, timer, or auto (the default): perf where it is allowed, else the timer", parse_clock,
     FIELD(clock)},
    {"PYSHIM_NO_SOURCE", "no-source", 0, NULL, "Keep no Python source text in the capture",
     parse_switch, FIELD(no_source)},
    {"PYSHIM_QUIET", "quiet", 'q', NULL, "Print nothing unless something fails", parse_switch,
     FIELD(quiet)},
    {0},
};

bool launch_fail(struct launch_failure *failure, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->text, sizeof failure->text, format, arguments);
    va_end(arguments);
    return false;
}

bool settings_read(struct settings *settings, struct launch_failure *failure)
{
    *settings = (struct settings){.period_ns = 1000000000 / RATE_DEFAULT};
    for (const struct setting *setting = settings_table; setting->variable; setting++) {
        const char *text = secure_getenv(setting->variable);
        const char *expected =
            text && *text ? setting->parse(text, (char *)settings + setting->field) : NULL;
        if (expected)
            return launch_fail(failure, "%s is \"%s\", but must be %s", setting->variable, text,
                               expected);
    }
    return true;
}

int settings_rank(void)
{
    /* Slurm's comes last: mpirun inside an allocation leaves it the same in every rank. */
    static const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                            "SLURM_PROCID"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *text = secure_getenv(variables[i]);
        if (text && *text)
            return (int)strtol(text, NULL, 10);
    }
    return -1;
}
