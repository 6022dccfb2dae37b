#include "launch/settings.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pyshim/time.h"

#define ROTATE_DEFAULT_NS (60 * TIME_SECOND)
#define KEEP_BYTES_MIN (64U << 10)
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

struct unit {
    const char *name;
    uint64_t size;
};

/* 0 unless `text` is a number and one of `units`, which end with a NULL name. */
static uint64_t amount_of(const char *text, const struct unit *units)
{
    char *end;
    double number = strtod(text, &end);
    for (; units->name; units++)
        if (strcmp(end, units->name) == 0 && number > 0 && number * (double)units->size < 0x1p62)
            return (uint64_t)(number * (double)units->size);
    return 0;
}

static const char *parse_time(const char *text, void *field)
{
    static const struct unit units[] = {{"", TIME_SECOND},
                                        {"ms", TIME_MS},
                                        {"s", TIME_SECOND},
                                        {"m", 60 * TIME_SECOND},
                                        {"h", 3600 * TIME_SECOND},
                                        {"d", 86400 * TIME_SECOND},
                                        {0}};
    *(uint64_t *)field = amount_of(text, units);
    return *(uint64_t *)field || strcmp(text, "0") == 0
               ? NULL
               : "a time such as 500ms, 90s, 10m, 2h or 7d";
}

static const char *parse_keep(const char *text, void *field)
{
    static const struct unit units[] = {
        {"K", 1UL << 10}, {"M", 1UL << 20}, {"G", 1UL << 30}, {"T", 1UL << 40}, {0}};
    struct settings_keep *keep = field;
    *keep = (struct settings_keep){.bytes = amount_of(text, units)};
    /* A bare number could be meant as bytes, seconds or windows. */
    if (text[strspn(text, "0123456789.")])
        parse_time(text, &keep->ns);
    return keep->bytes >= KEEP_BYTES_MIN || keep->ns
               ? NULL
               : "a size of at least 64K, such as 500M or 1G, or an age such as 12h or 7d";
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
     "perf, timer, or auto (the default): perf where it is allowed and cheap, else the timer",
     parse_clock, FIELD(clock)},
    {"PYSHIM_MEMORY", "memory", 0, NULL, "Also sample allocations, to see which lines hold memory",
     parse_switch, FIELD(memory)},
    {"PYSHIM_PAUSED", "paused", 0, NULL,
     "Take no samples until `pyshim ctl` or the program resumes", parse_switch, FIELD(paused)},
    {"PYSHIM_DELAY", "delay", 0, "TIME", "Start paused, and resume after TIME, such as 30s",
     parse_time, FIELD(delay_ns)},
    {"PYSHIM_DURATION", "duration", 0, "TIME",
     "Finish the capture TIME after sampling starts; the program runs on", parse_time,
     FIELD(duration_ns)},
    {"PYSHIM_ROTATE", "rotate", 0, "TIME",
     "Write a folder, with a self-contained file for each TIME, such as 60s", parse_time,
     FIELD(rotate_ns)},
    {"PYSHIM_KEEP", "keep", 0, "SIZE|AGE",
     "Rotate, and drop the oldest files past a size such as 1G or an age such as 7d", parse_keep,
     FIELD(keep)},
    {"PYSHIM_WALL", "wall", 0, NULL,
     "Account for all of each thread's time: waits for the GIL, locks and I/O, and who caused them",
     parse_switch, FIELD(wall)},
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
    if (!settings->rotate_ns && (settings->keep.bytes || settings->keep.ns))
        settings->rotate_ns = ROTATE_DEFAULT_NS;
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
