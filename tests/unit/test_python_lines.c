/* Tables are written here from known lines, in each format, and must decode to those lines. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/containers.h"
#include "pyshim/wire_python.h"
#include "symbols/python_lines.h"

#define FIRST_LINE 1000000
#define RUNS 30

static unsigned seed = 1;
static unsigned char *table;

static int pick(int count)
{
    return rand_r(&seed) % count;
}

static void put_pair(int bytes, int lines)
{
    arrput(table, (unsigned char)bytes);
    arrput(table, (unsigned char)lines);
}

/* Both older formats: pairs that only move the line, and pairs that only cover bytecode. */
static void put_pairs(int step, int units)
{
    for (int part; step; step -= part) {
        part = step > 127 ? 127 : step < -127 ? -127 : step;
        put_pair(0, part);
    }
    for (int bytes = 2 * units, part; bytes; bytes -= part) {
        part = bytes > 255 ? 255 : bytes;
        put_pair(part, 0);
    }
}

static void put_locations(int step, int units)
{
    for (int part; units; units -= part, step = 0) {
        part = units > 8 ? 8 : units;
        int kind = step >= 0 && step <= 2 && pick(2) ? 10 + step : 13 + pick(2);
        kind = step == 0 && pick(2) ? (pick(2) ? pick(10) : 15) : kind;
        arrput(table, (unsigned char)(128 | kind << 3 | (part - 1)));
        if (kind == 13 || kind == 14) {
            unsigned value = step < 0 ? (unsigned)-step << 1 | 1 : (unsigned)step << 1;
            for (; value >= 64; value >>= 6)
                arrput(table, (unsigned char)(64 | (value & 63)));
            arrput(table, (unsigned char)value);
        }
        for (int columns = pick(4); columns; columns--)
            arrput(table, (unsigned char)pick(128));
    }
}

static void check_one_table(unsigned minor)
{
    uint32_t *lines = NULL;
    uint32_t line = FIRST_LINE;
    for (int run = 0; run < RUNS; run++) {
        int step = pick(3) ? pick(6) - 2 : pick(20000) - 10000;
        int units = 1 + (pick(8) ? pick(10) : pick(400));
        (minor >= 11 ? put_locations : put_pairs)(step, units);
        for (line += (uint32_t)step; units; units--)
            arrput(lines, line);
    }
    struct line_cursor cursor = {table, table + arrlenu(table), .next_line = FIRST_LINE};
    struct python_range *ranges = python_lines_decode(cursor, minor, FIRST_LINE);
    for (uint32_t i = 0; i < arrlenu(lines); i++)
        assert_int_equal(python_lines_find(ranges, i)->line, lines[i]);
    assert_int_equal(python_lines_find(ranges, WIRE_NO_INSTRUCTION)->line, 0);
    arrfree(ranges);
    arrfree(lines);
    arrfree(table);
}

static void test_every_format_decodes_to_the_lines_that_were_written(void **state)
{
    (void)state;
    for (unsigned round = 0; round < 900; round++)
        check_one_table(9 + round % 3);
}

static void test_any_bytes_decode_to_ranges_in_order(void **state)
{
    (void)state;
    for (unsigned round = 0; round < 3000; round++) {
        size_t size = (size_t)pick(64);
        unsigned char *bytes = xmalloc(size);
        for (size_t i = 0; i < size; i++)
            bytes[i] = (unsigned char)pick(256);
        struct line_cursor cursor = {bytes, bytes + size, .next_line = 1};
        struct python_range *ranges = python_lines_decode(cursor, 9 + round % 3, 1);
        for (size_t i = 1; i < arrlenu(ranges); i++)
            assert_true(ranges[i - 1].end <= ranges[i].end && ranges[i - 1].line);
        arrfree(ranges);
        free(bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_format_decodes_to_the_lines_that_were_written),
        cmocka_unit_test(test_any_bytes_decode_to_ranges_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
