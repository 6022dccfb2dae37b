#include "cmd/options.h"

#include <ctype.h>
#include <math.h>

#include "base/containers.h"

enum {
    OPTION_JSON = 0x1100,
    OPTION_CSV,
};

static const struct argp_option sheet_options[] = {
    {"format", 'f', "FORMAT", 0, "text (the default), json or csv", 0},
    {"json", OPTION_JSON, NULL, 0, "The same as --format json", 0},
    {"csv", OPTION_CSV, NULL, 0, "The same as --format csv", 0},
    {0},
};

bool options_sheet_format(const char *name, enum sheet_format *format)
{
    static const char *const names[] = {
        [SHEET_TEXT] = "text", [SHEET_JSON] = "json", [SHEET_CSV] = "csv"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (strcmp(name, names[i]) == 0) {
            *format = i;
            return true;
        }
    }
    return false;
}

void options_follow_output(const char *path, enum sheet_format *format)
{
    const char *dot = strrchr(path, '.');
    if (dot && *format == SHEET_TEXT)
        options_sheet_format(dot + 1, format);
}

static error_t parse_sheet(int key, char *argument, struct argp_state *state)
{
    enum sheet_format *format = state->input;
    if (key == OPTION_JSON || key == OPTION_CSV)
        *format = key == OPTION_JSON ? SHEET_JSON : SHEET_CSV;
    else if (key != 'f')
        return ARGP_ERR_UNKNOWN;
    else if (!options_sheet_format(argument, format))
        argp_error(state,
                   "choose the format text, json or csv, not '%s'; `pyshim export` has others",
                   argument);
    return 0;
}

const struct argp options_sheet_argp = {.options = sheet_options, .parser = parse_sheet};

size_t options_limit(const char *text, struct argp_state *state)
{
    char *end;
    size_t limit = strtoul(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end)
        argp_error(state, "'%s' is not a whole number", text);
    return limit ? limit : SIZE_MAX;
}

double options_percent(const char *text, struct argp_state *state)
{
    char *end;
    double percent = strtod(text, &end);
    if (end == text || (*end && strcmp(end, "%") != 0) || !isfinite(percent) || percent < 0)
        argp_error(state, "'%s' is not a percentage such as 5 or 0.5", text);
    return percent / 100;
}

char *options_list_choice(char *help, const char *name, const char *summary)
{
    char *longer = xasprintf("%s  %-12s%s\n", help, name, summary);
    free(help);
    return longer;
}
