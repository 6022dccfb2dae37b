#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "pyshim/ring.h"

#define RECORDS 20000

struct numbered {
    struct ring_record record;
    uint64_t number;
    unsigned char filling[];
};

static struct ring_cursors cursors;
static _Alignas(8) unsigned char data[RING_BYTES], copy[RING_BYTES];
static struct ring_writer writer;
static uint64_t tail, written, seen;

static int reset(void **state)
{
    (void)state;
    cursors.head = cursors.tail = tail = written = seen = 0;
    writer = (struct ring_writer){.cursors = &cursors, .data = data};
    return 0;
}

/* Mostly small, now and then as large as a record can be. Some are shortened, some abandoned. */
static bool produce(unsigned *seed)
{
    size_t limit = rand_r(seed) % 200 ? 900 : RING_RECORD_MAX - sizeof(struct numbered);
    size_t size = sizeof(struct numbered) + (size_t)rand_r(seed) % limit;
    struct numbered *record = ring_reserve(&writer, 1, size);
    if (!record)
        return false;
    record->number = written;
    memset(record->filling, (int)written, record->record.size - sizeof *record);
    int fate = rand_r(seed) % 8;
    if (fate == 0)
        return true;
    if (fate == 1)
        ring_shrink(&writer, &record->record, size, sizeof *record + (size - sizeof *record) / 2);
    ring_commit(&writer);
    written++;
    return true;
}

static void consume(void)
{
    size_t size = ring_pending(&cursors, tail);
    size_t at = 0;
    assert_true(size <= RING_BYTES);
    ring_read(&cursors, data, &tail, copy, size);
    for (const struct ring_record *record; (record = ring_next(copy, size, &at));) {
        const struct numbered *numbered = (const struct numbered *)record;
        if (record->type == 0)
            continue;
        assert_int_equal(numbered->number, seen);
        for (size_t i = 0; i < record->size - sizeof *numbered; i += 61)
            assert_int_equal(numbered->filling[i], seen & 255);
        seen++;
    }
    assert_int_equal(at, size);
}

static void committed_records_arrive_whole_and_in_order(void **state)
{
    (void)state;
    unsigned seed = 1;
    size_t refused = 0;
    while (written < RECORDS) {
        refused += !produce(&seed);
        if (rand_r(&seed) % 1500 == 0)
            consume();
    }
    consume();
    assert_int_equal(seen, RECORDS);
    assert_true(refused > 0);
}

static void *produce_all(void *unused)
{
    for (unsigned seed = 2; written < RECORDS;)
        if (!produce(&seed))
            sched_yield();
    return unused;
}

static void also_between_two_threads(void **state)
{
    (void)state;
    pthread_t producer;
    assert_int_equal(pthread_create(&producer, NULL, produce_all, NULL), 0);
    while (seen < RECORDS)
        consume();
    pthread_join(producer, NULL);
    assert_int_equal(ring_pending(&cursors, tail), 0);
}

static void a_scribbled_tail_never_leads_outside_the_ring(void **state)
{
    (void)state;
    unsigned seed = 3;
    for (int i = 0; i < RECORDS; i++) {
        cursors.tail =
            writer.head - RING_BYTES * 2UL + (uint64_t)rand_r(&seed) % (RING_BYTES * 4UL);
        size_t size = 8 + (size_t)rand_r(&seed) % RING_RECORD_MAX;
        unsigned char *record = ring_reserve(&writer, 1, size);
        if (record) {
            assert_true(record >= data && record + size <= data + RING_BYTES);
            ring_commit(&writer);
        }
    }
    assert_true(writer.head > RING_BYTES);
}

static void a_bad_size_ends_the_reading_short(void **state)
{
    (void)state;
    static const uint32_t sizes[] = {0, 4, 12, 72, UINT32_MAX & ~7U};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        size_t at = 0;
        memcpy(copy, &(struct ring_record){sizes[i], 1}, sizeof(struct ring_record));
        assert_null(ring_next(copy, 64, &at));
        assert_int_equal(at, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(committed_records_arrive_whole_and_in_order, reset),
        cmocka_unit_test_setup(also_between_two_threads, reset),
        cmocka_unit_test_setup(a_scribbled_tail_never_leads_outside_the_ring, reset),
        cmocka_unit_test_setup(a_bad_size_ends_the_reading_short, reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
