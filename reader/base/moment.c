#include "base/moment.h"

#include <math.h>
#include <time.h>

#include "base/containers.h"

#define LATEST_NS 9e18

static bool parse_offset(const char *text, double *offset_ns)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"us", 1e3}, {"ms", 1e6},   {"s", 1e9},    {"", 1e9},
                 {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9}};
    char *unit;
    double number = strtod(text, &unit);
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (unit != text && isfinite(number) && strcmp(unit, units[i].name) == 0) {
            *offset_ns = number * units[i].ns;
            return true;
        }
    }
    return false;
}

static bool parse_clock_time(const char *text, time_t today, double *moment_ns)
{
    static const char *const formats[] = {"%F %T", "%FT%T", "%F %R", "%FT%R", "%F", "%T", "%R"};
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        struct tm fields = {0};
        localtime_r(&today, &fields);
        fields.tm_hour = fields.tm_min = fields.tm_sec = 0;
        const char *end = strptime(text, formats[i], &fields);
        if (end && !*end) {
            fields.tm_isdst = -1;
            *moment_ns = (double)mktime(&fields) * NS_PER_S;
            return true;
        }
    }
    return false;
}

bool moment_parse(const char *text, int64_t start_ns, int64_t end_ns, int64_t *moment_ns)
{
    double offset_ns;
    int64_t base_ns = 0;
    if (parse_offset(text, &offset_ns))
        base_ns = signbit(offset_ns) ? end_ns : start_ns;
    else if (!parse_clock_time(text, end_ns / NS_PER_S, &offset_ns))
        return false;
    if (__builtin_add_overflow(base_ns, llround(fmax(-LATEST_NS, fmin(offset_ns, LATEST_NS))),
                               moment_ns))
        *moment_ns = INT64_MAX;
    if (*moment_ns < 1)
        *moment_ns = 1;
    return true;
}

struct quantity moment_format(int64_t moment_ns)
{
    struct quantity moment = {{0}};
    struct tm fields;
    if (localtime_r(&(time_t){moment_ns / NS_PER_S}, &fields))
        strftime(moment.text, sizeof moment.text, "%F %T", &fields);
    return moment;
}
