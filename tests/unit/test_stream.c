#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "memory/stream.h"

struct sampler {
    struct stream stream;
    int64_t countdown;
};

static uint64_t weigh(struct sampler *sampler, uint32_t size, uint32_t length)
{
    sampler->countdown -= size;
    return sampler->countdown >= 0
               ? 0
               : stream_weigh(&sampler->stream, &sampler->countdown, length, (uint32_t)mrand48());
}

/* The pattern's period is the stretch's length, and the length follows what was sampled. */
static void each_allocation_weighs_its_size_on_average(void **state)
{
    (void)state;
    static const uint32_t sizes[] = {16, 1000, 48, 3000, 32};
    enum {
        KINDS = sizeof sizes / sizeof *sizes,
        RUNS = 1000000,
        ROUNDS = 3
    };
    double weights[ROUNDS][KINDS] = {{0}};
    srand48(1);
    for (int run = 0; run < RUNS; run++) {
        struct sampler sampler = {0};
        uint32_t length = 4096;
        for (int round = 0; round < ROUNDS; round++) {
            for (int kind = 0; kind < KINDS; kind++) {
                uint64_t weight = weigh(&sampler, sizes[kind], length);
                weights[round][kind] += (double)weight;
                length = !weight ? length : kind % 2 ? 4096 : 512;
            }
        }
    }
    for (int round = 0; round < ROUNDS; round++)
        for (int kind = 0; kind < KINDS; kind++)
            assert_float_equal(weights[round][kind] / RUNS / sizes[kind], 1, 0.06);
}

static void a_run_adds_up_within_one_stretch(void **state)
{
    (void)state;
    struct sampler sampler = {0};
    int64_t error = 0;
    srand48(2);
    for (int i = 0; i < 1000000; i++) {
        uint32_t size = (uint32_t)lrand48() % (i % 100 ? 500 : 50000);
        error += (int64_t)weigh(&sampler, size, 4096) - size;
        assert_true(llabs(error) < 4096);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_allocation_weighs_its_size_on_average),
        cmocka_unit_test(a_run_adds_up_within_one_stretch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
