/* A true stack is made up, split in two as the handler would see it, and must come back. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/interleave.h"

#define ROUNDS 20000
#define FRAMES_MAX 256
#define EVAL 0x1000
#define EVAL_COLD 0x3000
#define OTHER 0x5000

static unsigned seed = 1;
static struct wire_native_frame native[FRAMES_MAX];
static struct wire_python_frame python[FRAMES_MAX];
static struct interleave_input input;

/* 'n' and 'p' for frames, leaf first. */
static char truth[2 * FRAMES_MAX];

static unsigned pick(unsigned count)
{
    return (unsigned)rand_r(&seed) % count;
}

static void add_native(uint64_t pc)
{
    size_t index = input.native_walk.count++;
    native[index] = (struct wire_native_frame){pc, 0x700000 + 256 * index};
    truth[strlen(truth)] = 'n';
}

static void add_python(uint64_t anchor)
{
    python[input.python_walk.count++].anchor = anchor;
    truth[strlen(truth)] = 'p';
}

static void make_stack(bool has_anchors)
{
    memset(truth, 0, sizeof truth);
    input = (struct interleave_input){.native = native,
                                      .python = python,
                                      .has_anchors = has_anchors,
                                      .eval = {EVAL, EVAL + 16},
                                      .eval_cold = {EVAL_COLD, EVAL_COLD + 16}};
    bool is_in_window = !pick(4);
    if (is_in_window)
        add_native(EVAL);
    for (unsigned runs = pick(12); runs; runs--) {
        for (unsigned others = pick(5); others; others--)
            add_native(OTHER);
        for (unsigned inner = pick(4); has_anchors && inner; inner--)
            add_python(0);
        if (!has_anchors && !is_in_window && input.python_walk.count && !pick(4))
            add_python(WIRE_ANCHOR_SUSPENDED);
        add_python(has_anchors ? 0x700000 + 256U * input.native_walk.count + pick(256) : 0);
        add_native(pick(4) ? EVAL : EVAL_COLD);
    }
    add_native(OTHER);
}

/* The result in the form of `truth`, with a letter for each marker. Checks that each stack's
 * frames come once each and in their own order. */
static const char *merged(void)
{
    static struct interleave_span spans[INTERLEAVE_SPANS_MAX];
    static char text[3 * FRAMES_MAX];
    size_t next[2] = {0};
    char *at = text;
    for (size_t i = interleave(&input, spans); i--;) {
        size_t length = 1;
        if (spans[i].kind <= INTERLEAVE_PYTHON) {
            assert_int_equal(spans[i].start, next[spans[i].kind]);
            next[spans[i].kind] = spans[i].end;
            length = (size_t)(spans[i].end - spans[i].start);
        }
        at = (char *)memset(at, "npNPOU"[spans[i].kind], length) + length;
    }
    *at = '\0';
    assert_int_equal(next[INTERLEAVE_NATIVE], input.native_walk.count);
    assert_int_equal(next[INTERLEAVE_PYTHON], input.python_walk.count);
    return text;
}

static void test_a_whole_stack_comes_back_exactly(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        make_stack(round % 2);
        assert_string_equal(merged(), truth);
    }
}

static void test_beneath_a_cut_the_order_is_true_or_marked(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        make_stack(round % 2);
        input.native_walk.count = (uint16_t)(1 + pick(input.native_walk.count));
        input.native_walk.end = WIRE_WALK_BROKEN;
        /* Only an anchor can show that the last frame is a call of the loop with no frame yet. */
        if (input.native_walk.count == 1 && truth[0] == 'n')
            native[0].pc = OTHER;
        const char *text = merged();
        assert_non_null(strchr(text, 'N'));
        if (strchr(text, 'U'))
            assert_false(input.has_anchors);
        else
            assert_memory_equal(text, truth, strcspn(text, "N"));
    }
}

static void test_a_stale_anchor_is_marked_and_moves_no_other_frame(void **state)
{
    (void)state;
    do
        make_stack(true);
    while (strncmp(truth, "pnpn", 4));
    python[0].anchor = 8;
    const char *text = merged();
    assert_memory_equal(text, "nppn", 3);
    assert_non_null(strchr(text, 'U'));
}

static void scramble(struct wire_walk *walk)
{
    walk->count = (uint16_t)pick(40);
    walk->cut_at = (uint16_t)pick(44);
    walk->omitted = pick(2);
    walk->end = (uint16_t)pick(3);
}

static void test_nonsense_loses_no_frame(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        make_stack(round % 2);
        scramble(&input.native_walk);
        scramble(&input.python_walk);
        for (size_t i = 0; i < 40; i++) {
            native[i] = (struct wire_native_frame){pick(2) ? EVAL : OTHER, pick(64)};
            python[i].anchor = pick(2) ? pick(2) : pick(64);
        }
        assert_true(strlen(merged()) <= input.native_walk.count + input.python_walk.count + 5U);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_whole_stack_comes_back_exactly),
        cmocka_unit_test(test_beneath_a_cut_the_order_is_true_or_marked),
        cmocka_unit_test(test_a_stale_anchor_is_marked_and_moves_no_other_frame),
        cmocka_unit_test(test_nonsense_loses_no_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
