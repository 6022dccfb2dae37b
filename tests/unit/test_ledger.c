#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "capture/ledger.h"
#include "pyshim/time.h"

#define MS ((int64_t)TIME_MS)

static void a_read_that_only_copies_is_no_wait(void **state)
{
    (void)state;
    struct ledger ledger = ledger_open(0);
    struct wire_tally tally = {.time_ns = 30 * MS, .cpu_ns = 10 * MS, .preempted = 1};
    tally.called_ns[WAIT_IO] = 30 * MS;
    assert_true(ledger_add(&ledger, &tally, false));
    assert_int_equal(ledger_draw(&ledger, WAIT_IO, INT64_MAX), 0);
    assert_int_equal(ledger_draw(&ledger, LEDGER_READY, INT64_MAX), 20 * MS);
}

static void a_wait_that_was_paid_ahead_is_not_paid_again(void **state)
{
    (void)state;
    struct ledger ledger = ledger_open(0);
    ledger_advance(&ledger, WAIT_SLEEP, 700 * MS);
    assert_int_equal(ledger_draw(&ledger, WAIT_SLEEP, INT64_MAX), 700 * MS);
    struct wire_tally tally = {.time_ns = 1000 * MS, .blocked = 1, .slow_calls = 1};
    tally.called_ns[WAIT_SLEEP] = 1000 * MS;
    assert_true(ledger_add(&ledger, &tally, false));
    assert_int_equal(ledger_draw(&ledger, WAIT_SLEEP, INT64_MAX), 300 * MS);
}

static void a_tally_from_the_past_is_refused(void **state)
{
    (void)state;
    struct ledger ledger = ledger_open(5 * MS);
    assert_false(ledger_add(&ledger, &(struct wire_tally){.time_ns = 4 * MS}, false));
    assert_false(
        ledger_add(&ledger, &(struct wire_tally){.time_ns = 6 * MS, .cpu_ns = UINT64_MAX}, false));
}

/* CPU samples are whole ticks at random, as a kernel's are. */
static int64_t live_a_step(struct ledger *ledger, struct wire_tally *tally, unsigned *seed)
{
    int kind = rand_r(seed) % WAIT_KINDS;
    uint64_t cpu_ns = rand_r(seed) % MS;
    uint64_t waited_ns = rand_r(seed) % MS;
    tally->cpu_ns += cpu_ns;
    tally->called_ns[kind] += waited_ns + cpu_ns / 2;
    tally->time_ns += cpu_ns + waited_ns + rand_r(seed) % MS;
    tally->blocked += rand_r(seed) % 3;
    tally->preempted += rand_r(seed) % 2;
    tally->slow_calls++;
    assert_true(ledger_add(ledger, tally, false));
    bool ticks = (uint64_t)(rand_r(seed) % (4 * MS)) < cpu_ns;
    return (ticks ? ledger_weigh_cpu(ledger, 4 * MS) : 0) + ledger_draw(ledger, kind, INT64_MAX);
}

static void the_states_add_up_to_the_life(void **state)
{
    (void)state;
    for (unsigned round = 0; round < 100; round++) {
        unsigned seed = round;
        struct ledger ledger = ledger_open(0);
        struct wire_tally tally = {0};
        int64_t sum_ns = 0;
        while (tally.time_ns < 3 * TIME_SECOND)
            sum_ns += live_a_step(&ledger, &tally, &seed);
        for (int account = 0; account < LEDGER_ACCOUNTS; account++)
            sum_ns += ledger_draw(&ledger, account, INT64_MAX);
        sum_ns += ledger_rounding_ns(&ledger);
        assert_in_range(sum_ns, tally.time_ns / 100 * 99, tally.time_ns / 100 * 101);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_read_that_only_copies_is_no_wait),
        cmocka_unit_test(a_wait_that_was_paid_ahead_is_not_paid_again),
        cmocka_unit_test(a_tally_from_the_past_is_refused),
        cmocka_unit_test(the_states_add_up_to_the_life),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
