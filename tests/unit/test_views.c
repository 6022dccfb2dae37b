/* Views and diffs of profiles whose costs are known exactly, each read back from a capture. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/json.h"
#include "output/view.h"
#include "sketch.h"
#include "store/reader.h"
#include "store/writer.h"

#define LIBRARY "/v/lib/python3.13/site-packages/lib/core.py"

REGISTRY_DECLARE(view);

/* Takes over `profile`. */
static struct analysis *analyse(struct profile *profile)
{
    struct error error;
    int fd = memfd_create("capture", 0);
    struct store_writer *writer = store_writer_new(dup(fd));
    assert_true(store_writer_flush(writer, profile, &error));
    assert_true(store_writer_close(writer, true, &error));
    profile_clear(profile);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    assert_true(store_load(profile, path, &error));
    close(fd);
    return analysis_new(profile, &(struct query){.metric = &metrics[METRIC_CPU]});
}

static void discard(struct analysis *analysis)
{
    struct profile *profile = (struct profile *)analysis->profile;
    analysis_free(analysis);
    profile_free(profile);
}

static char *render(const struct analysis *analysis, const char *view, enum sheet_format format)
{
    struct sheet sheet = {.view = view, .metric = analysis->query.metric, .total = analysis->total};
    view_find(view)->build(analysis, &(struct view_options){.limit = 10, .min_share = 0.01},
                           &sheet);
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    sheets_write(&sheet, 1, format, out);
    fclose(out);
    sheet_free(&sheet);
    return text;
}

static void assert_view(const struct analysis *analysis, const char *view, enum sheet_format format,
                        const char *part)
{
    char *text = render(analysis, view, format);
    if (!strstr(text, part))
        fail_msg("%s\nlacks\n%s", text, part);
    free(text);
}

static struct analysis *small_program(void)
{
    struct profile *profile = sketch_new();
    sketch_samples(profile, 54,
                   "main@a.py:1 go();go@a.py:5 lib.dot(a);dot@" LIBRARY ":9;x.so!entry;x.so!gemm");
    sketch_samples(profile, 6, "main@a.py:1 go();go@a.py:5 lib.dot(a);dot@" LIBRARY ":9");
    sketch_samples(profile, 20, "main@a.py:2 sort(lambda);<lambda>@a.py:2 sort(lambda)");
    sketch_samples(profile, 10, "main@a.py:2 sort(lambda)");
    sketch_samples(profile, 10, "main@a.py:3 f();x.so!entry;x.so!entry;x.so!gemm;[kernel]");
    for (size_t i = 0; i < 20; i++)
        profile->events[i].thread = 2;
    return analyse(profile);
}

static void the_summary_charges_libraries_to_the_users_line(void **state)
{
    (void)state;
    struct analysis *analysis = small_program();
    assert_view(analysis, "summary", SHEET_TEXT,
                "36% in the interpreter, 54% in native code, 10% in the kernel.\n\n"
                "Hottest lines of your code, with the library code they call\n"
                "   cost  share  line    source\n"
                "60.0 ms  60.0%  a.py:5  lib.dot(a)\n"
                "                        └ 90% in gemm (x.so), on 2 threads\n"
                "30.0 ms  30.0%  a.py:2  sort(lambda)\n"
                "                        └ 100% in the interpreter\n"
                "10.0 ms  10.0%  a.py:3  f()\n"
                "                        └ 100% in gemm (x.so), 100% in the kernel\n");
    discard(analysis);
}

static void a_summary_of_installed_code_is_not_called_yours(void **state)
{
    (void)state;
    struct profile *profile = sketch_new();
    sketch_samples(profile, 999, "main@" LIBRARY ":9");
    sketch_samples(profile, 1, "hook@a.py:1");
    profile->processes[1].counters[COUNTER_NATIVE_CUT] = 1;
    struct analysis *analysis = analyse(profile);
    assert_view(analysis, "summary", SHEET_TEXT, "\nHottest lines\n");
    assert_view(analysis, "summary", SHEET_TEXT, "--own PACKAGE");
    assert_view(analysis, "summary", SHEET_TEXT, "\n1 native stack does not reach its root");
    discard(analysis);
}

static void each_view_adds_up(void **state)
{
    (void)state;
    struct analysis *analysis = small_program();
    assert_view(analysis, "hotspots", SHEET_CSV, "\n0,0.000000,64000000,0.640000,\"entry\"");
    assert_view(analysis, "modules", SHEET_CSV,
                "\n6000000,0.060000,60000000,0.600000,\"python\",\"lib\"\n");
    assert_view(analysis, "lines", SHEET_TEXT,
                "60.0 ms  60.0%  60.0 ms  6.00 ms  54.0 ms        0  lib/core.py:9");
    assert_view(analysis, "threads", SHEET_TEXT,
                "20.0 ms  20.0%    2    2  worker-2  a.py:5        100.0%");
    assert_view(analysis, "ranks", SHEET_TEXT, "The busiest of 2 has 1.60 times the mean.");
    assert_view(analysis, "ranks", SHEET_TEXT, "15.0 ms  15.0 ms  30.0 ms        1    1  a.py:2");
    assert_view(analysis, "top-down", SHEET_TEXT,
                "30.0 ms  30.0%  10.0 ms  ├ main                a.py:2\n"
                "20.0 ms  20.0%  20.0 ms  │ <lambda>            a.py:2\n"
                "10.0 ms  10.0%           └ main                a.py:3\n"
                "10.0 ms  10.0%             entry               x.so\n"
                "10.0 ms  10.0%             gemm                x.so\n");
    assert_view(analysis, "bottom-up", SHEET_TEXT,
                "54.0 ms  54.0%  ├ gemm                x.so\n"
                "54.0 ms  54.0%  │ entry               x.so\n"
                "54.0 ms  54.0%  │ dot                 lib/core.py:9\n");
    discard(analysis);
}

static void assert_every_view_is_sound(const struct analysis *analysis, size_t width)
{
    char columns[16];
    snprintf(columns, sizeof columns, "%zu", width);
    setenv("COLUMNS", columns, true);
    REGISTRY_FOR_EACH (view, entry) {
        char *json = render(analysis, (*entry)->name, SHEET_JSON);
        json_t *parsed = json_loads(json, JSON_REJECT_DUPLICATES, NULL);
        assert_int_equal(json_integer_value(json_object_get(parsed, "total_ns")), analysis->total);
        json_decref(parsed);
        free(json);
        char *csv = render(analysis, (*entry)->name, SHEET_CSV);
        assert_null(strstr(csv, "\"="));
        free(csv);
        char *text = render(analysis, (*entry)->name, SHEET_TEXT), *rest = text;
        for (char *line; (line = strsep(&rest, "\n"));) {
            char *printable = text_printable(line);
            assert_string_equal(line, printable);
            assert_in_range(text_width(line), 0, width);
            free(printable);
        }
        free(text);
    }
    unsetenv("COLUMNS");
}

static void every_view_takes_a_recursion_50000_deep(void **state)
{
    (void)state;
    struct profile *profile = sketch_new();
    stack_id stack = 0;
    for (int depth = 0; depth < 50000; depth++) {
        stack = sketch_stack(profile, stack, depth % 2 ? "odd@a.py:1" : "even@a.py:2;x.so!call");
        sketch_event(profile, EVENT_USER, depth, MS, "[any]")->stack = stack;
    }
    struct analysis *analysis = analyse(profile);
    assert_every_view_is_sound(analysis, 80);
    assert_view(analysis, "hotspots", SHEET_CSV,
                "25000000000,0.500000,50000000000,1.000000,\"call\"");
    discard(analysis);

    profile = sketch_new();
    stack = 0;
    for (int depth = 0; depth < 50000; depth++)
        stack = sketch_stack(profile, stack, "[a]");
    sketch_event(profile, EVENT_USER, 0, MS, "[any]")->stack = stack;
    char *folded = sketch_folded(profile, (struct query){0});
    assert_int_equal(strlen(folded), 50000 * strlen("[a];") + strlen("1000\n"));
    free(folded);
    profile_free(profile);
}

static void every_view_takes_odd_names_and_no_samples(void **state)
{
    (void)state;
    struct profile *profile = sketch_new();
    sketch_samples(
        profile, 2,
        "=cmd|\"x\",\n\033[2J@/\xff\t/漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字.py:1 =1+2\r");
    profile->threads[1].name = profile->processes[1].command =
        profile_string(profile, "=\033]0\a\xfe");
    struct analysis *analysis = analyse(profile);
    for (size_t width = 60; width < 130; width += 7)
        assert_every_view_is_sound(analysis, width);
    assert_view(analysis, "hotspots", SHEET_CSV, ",\"'=cmd|\"\"x\"\",\\n\\x1b[2J\",");
    discard(analysis);
    analysis = analyse(profile_new());
    assert_every_view_is_sound(analysis, 80);
    discard(analysis);
}

static void a_diff_follows_moved_lines_and_knows_noise(void **state)
{
    (void)state;
    struct profile *before = sketch_new(), *after = sketch_new();
    sketch_samples(before, 1000, "steady@/old/a.py:3 x = 1");
    sketch_samples(after, 1090, "steady@/new/a.py:7 x = 1");
    sketch_samples(before, 10, "slower@/old/a.py:4 y = 2");
    sketch_samples(after, 70, "slower@/new/a.py:8 y = 2");
    struct analysis *old = analyse(before), *new = analyse(after);
    struct diff *diff = diff_new(old, new);
    const struct changes *both[] = {&diff->lines, &diff->functions};
    for (size_t i = 0; i < ARRAY_SIZE(both); i++) {
        assert_int_equal(arrlen(both[i]->ranked), 2);
        const struct change *first = &both[i]->all[both[i]->ranked[0]];
        const struct change *second = &both[i]->all[both[i]->ranked[1]];
        assert_int_equal(change_delta(first), 60 * MS);
        assert_true(change_beyond_noise(first));
        assert_int_equal(change_delta(second), 90 * MS);
        assert_false(change_beyond_noise(second));
        assert_in_range(second->noise, 137 * MS, 138 * MS); /* 3 * sqrt(1000 + 1090) */
    }
    diff_free(diff);
    discard(old);
    discard(new);
}

int main(void)
{
    unsetenv("COLUMNS");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_summary_charges_libraries_to_the_users_line),
        cmocka_unit_test(a_summary_of_installed_code_is_not_called_yours),
        cmocka_unit_test(each_view_adds_up),
        cmocka_unit_test(every_view_takes_a_recursion_50000_deep),
        cmocka_unit_test(every_view_takes_odd_names_and_no_samples),
        cmocka_unit_test(a_diff_follows_moved_lines_and_knows_noise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
