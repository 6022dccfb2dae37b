#include "base/quantity.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/containers.h"

struct scale {
    const char *name;
    double size;
    double limit; /* from here on, the next scale is used */
};

static struct quantity scaled(int64_t value, const struct scale *scales, size_t count)
{
    size_t at = 0;
    while (at + 1 < count && fabs((double)value) / scales[at].size >= scales[at].limit)
        at++;
    double number = (double)value / scales[at].size;
    int decimals = at == 0 ? 0 : (fabs(number) < 9.995) + (fabs(number) < 99.95);
    struct quantity quantity;
    snprintf(quantity.text, sizeof quantity.text, "%.*f %s", decimals, number, scales[at].name);
    return quantity;
}

struct quantity quantity_time(int64_t ns)
{
    static const struct scale scales[] = {{"ns", 1, 999.5},  {"us", 1e3, 999.5}, {"ms", 1e6, 999.5},
                                          {"s", 1e9, 999.5}, {"min", 60e9, 180}, {"h", 3600e9, 0}};
    return ns ? scaled(ns, scales, ARRAY_SIZE(scales)) : (struct quantity){"0 s"};
}

struct quantity quantity_bytes(int64_t bytes)
{
    static const struct scale scales[] = {{"B", 1, 999.5},
                                          {"KiB", 0x1p10, 999.5},
                                          {"MiB", 0x1p20, 999.5},
                                          {"GiB", 0x1p30, 999.5},
                                          {"TiB", 0x1p40, 0}};
    return scaled(bytes, scales, ARRAY_SIZE(scales));
}

struct quantity quantity_count(int64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    struct quantity quantity = {{0}};
    char *end = quantity.text;
    for (int i = 0; i < length; i++) {
        if (i > (count < 0) && (length - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    return quantity;
}
