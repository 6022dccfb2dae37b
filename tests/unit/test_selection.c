/* Metrics, filters and groups. */
#include "sketch.h"

static struct query of_metric(enum metric_id metric)
{
    return (struct query){.metric = &metrics[metric]};
}

static void each_time_metric_weighs_its_kinds(void **state)
{
    (void)state;
    struct profile *profile = sketch_new();
    sketch_event(profile, EVENT_USER, 1, MS, "[a]");
    sketch_event(profile, EVENT_KERNEL, 2, 2 * MS, "[a]");
    assert_false(metric_recorded(&metrics[METRIC_WALL], profile));
    sketch_event(profile, EVENT_SLEEP, 3, 4 * MS, "[a]");
    assert_true(metric_recorded(&metrics[METRIC_GIL_WAIT], profile));
    assert_false(metric_recorded(&metrics[METRIC_PEAK], profile));
    sketch_event(profile, EVENT_GIL_WAIT, 4, 8 * MS, "[a]");
    sketch_event(profile, EVENT_LOCK_WAIT, 5, 16 * MS, "[a]");
    sketch_event(profile, EVENT_AWAIT, 6, 32 * MS, "[a]");
    assert_folded(profile, of_metric(METRIC_CPU), "[a] 3000\n");
    assert_folded(profile, of_metric(METRIC_WALL), "[a] 31000\n");
    assert_folded(profile, of_metric(METRIC_GIL_WAIT), "[a] 8000\n");
    assert_folded(profile, of_metric(METRIC_LOCK_WAIT), "[a] 16000\n");
    profile_free(profile);
}

static void memory_is_summed_to_the_peak_and_to_the_end(void **state)
{
    (void)state;
    struct profile *profile = sketch_new();
    sketch_event(profile, EVENT_HELD, 1, 100, "[leak]");
    sketch_event(profile, EVENT_HELD, 2, 300, "[temporary]");
    sketch_event(profile, EVENT_HELD, 5, -500, "[big]"); /* out of order, as threads may be */
    sketch_event(profile, EVENT_HELD, 3, 500, "[big]");
    sketch_event(profile, EVENT_HELD, 3, -300, "[temporary]");
    sketch_event(profile, EVENT_HELD, 6, 50, "[leak]");
    sketch_event(profile, EVENT_ALLOCATED, 6, 9, "[leak];python3!PyMem_Malloc;libc.so.6!malloc");
    assert_folded(profile, of_metric(METRIC_PEAK), "[leak] 100\n[big] 500\n");
    assert_folded(profile, of_metric(METRIC_LEAKED), "[leak] 150\n");
    assert_folded(profile, of_metric(METRIC_ALLOCATED), "[leak] 9\n");
    struct query late = of_metric(METRIC_PEAK);
    late.filter.since_ns = START_NS + 5 * MS;
    assert_folded(profile, late, "[leak] 150\n");

    profile->processes[1].end_ns = START_NS + 7 * MS;
    sketch_event(profile, EVENT_HELD, 8, 700, "[next process]")->thread = 2;
    assert_folded(profile, of_metric(METRIC_PEAK), "[next process] 700\n");
    profile_free(profile);
}

static void adjacent_ranges_add_up(void **state)
{
    (void)state;
    struct profile *profile = sketch_new();
    sketch_event(profile, EVENT_SLEEP, 10, 10 * MS, "[a]");
    struct query query = of_metric(METRIC_WALL);
    query.filter = (struct filter){.until_ns = START_NS + 3 * MS};
    assert_folded(profile, query, "[a] 3000\n");
    query.filter = (struct filter){.since_ns = START_NS + 3 * MS};
    assert_folded(profile, query, "[a] 7000\n");
    query.filter = (struct filter){.since_ns = START_NS + 10 * MS};
    assert_folded(profile, query, "");
    profile_free(profile);
}

static label_id label(struct profile *profile, label_id parent, const char *key, const char *value)
{
    return profile_label(profile, (struct label){parent, profile_string(profile, key),
                                                 profile_string(profile, value)});
}

static void labels_filter_and_group(void **state)
{
    (void)state;
    struct profile *profile = sketch_new();
    label_id search = label(profile, 0, "kind", "search");
    sketch_event(profile, EVENT_USER, 1, MS, "[a]");
    sketch_event(profile, EVENT_USER, 2, 2 * MS, "[a]")->labels = search;
    sketch_event(profile, EVENT_USER, 3, 4 * MS, "[a]")->labels =
        label(profile, search, "user", "x");
    sketch_event(profile, EVENT_USER, 4, 8 * MS, "[a]")->labels =
        label(profile, search, "kind", "save");
    assert_folded(profile, (struct query){.group_by = "kind"},
                  "[kind=save];[a] 8000\n[kind=search];[a] 6000\n[no kind];[a] 1000\n");
    struct query query = {0};
    arrput(query.filter.labels, "kind=se*");
    assert_folded(profile, query, "[a] 6000\n");
    arrput(query.filter.labels, "user");
    assert_folded(profile, query, "[a] 4000\n");
    arrfree(query.filter.labels);
    profile_free(profile);
}

static void rounding_and_huge_values_keep_the_total(void **state)
{
    (void)state;
    struct profile *profile = sketch_new();
    sketch_event(profile, EVENT_USER, 1, 1400, "[a]");
    sketch_event(profile, EVENT_USER, 2, 1400, "[b]");
    sketch_event(profile, EVENT_USER, 3, 1400, "[c]");
    sketch_event(profile, EVENT_USER, 4, INT64_MAX, "[damaged]");
    sketch_event(profile, EVENT_USER, 5, INT64_MIN, "[damaged]");
    assert_folded(profile, (struct query){0}, "[a] 1\n[b] 2\n[c] 1\n");
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_time_metric_weighs_its_kinds),
        cmocka_unit_test(memory_is_summed_to_the_peak_and_to_the_end),
        cmocka_unit_test(adjacent_ranges_add_up),
        cmocka_unit_test(labels_filter_and_group),
        cmocka_unit_test(rounding_and_huge_values_keep_the_total),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
