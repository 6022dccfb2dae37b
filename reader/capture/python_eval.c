#include "capture/python_eval.h"

#include "base/containers.h"
#include "unwind/tables.h"

/* Bytes that only look like a jump seldom agree on a function; the real ones come in hundreds. */
#define JUMPS_MIN 8
#define EVAL_BYTES_MAX (1U << 20)

static uint64_t function_start(const struct unwind_index *index, size_t function)
{
    int32_t offset;
    memcpy(&offset, index->entries + function * UNWIND_INDEX_ENTRY_BYTES, sizeof offset);
    return index->base + (uint64_t)(int64_t)offset;
}

static size_t function_at(const struct unwind_index *index, uint64_t address)
{
    size_t low = 0;
    for (size_t high = index->count - 1; low < high;) {
        size_t middle = (low + high + 1) / 2;
        if (function_start(index, middle) <= address)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

/* Whether these bytes are the 32-bit distance of an x86-64 jump, conditional or not. */
static bool follows_jump(const unsigned char *at)
{
    return at[-1] == 0xe9 || (at[-2] == 0x0f && (at[-1] & 0xf0) == 0x80);
}

/* A tail call goes to the start of a function: only a part of the loop is entered further in. */
static struct interleave_range most_entered(const struct unwind_index *index,
                                            const unsigned char *code, struct interleave_range eval)
{
    uint32_t *jumps = xcalloc(index->count, sizeof *jumps);
    uint32_t most = JUMPS_MIN - 1;
    struct interleave_range cold = {0};
    int32_t distance;
    for (size_t at = 2; at + sizeof distance <= eval.end - eval.start; at++) {
        if (!follows_jump(code + at))
            continue;
        memcpy(&distance, code + at, sizeof distance);
        uint64_t target = eval.start + at + sizeof distance + (uint64_t)(int64_t)distance;
        if (target >= eval.start && target < eval.end)
            continue;
        size_t function = function_at(index, target);
        uint64_t start = function_start(index, function);
        if (target > start && function + 1 < index->count && ++jumps[function] > most) {
            most = jumps[function];
            cold = (struct interleave_range){start, function_start(index, function + 1)};
        }
    }
    free(jumps);
    return cold;
}

struct interleave_range python_eval_cold(const struct binary *binary, struct interleave_range eval)
{
    struct interleave_range cold = {0};
    if (eval.end - eval.start > EVAL_BYTES_MAX)
        return cold;
    struct unwind_tables *tables = unwind_tables_new(binary);
    const struct unwind_index *index = unwind_tables_index(tables);
    unsigned char *code = xmalloc(eval.end - eval.start);
    if (index && unwind_tables_read(tables, eval.start, code, eval.end - eval.start))
        cold = most_entered(index, code, eval);
    free(code);
    unwind_tables_free(tables);
    return cold;
}
