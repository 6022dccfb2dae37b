#include "capture/python_eval.h"

#include "base/containers.h"
#include "symbols/frame_index.h"

/* Bytes that only look like a jump seldom agree on a function; the real ones come in hundreds. */
#define JUMPS_MIN 8

/* Whether these bytes are the 32-bit distance of an x86-64 jump, conditional or not. */
static bool follows_jump(const unsigned char *at)
{
    return at[-1] == 0xe9 || (at[-2] == 0x0f && (at[-1] & 0xf0) == 0x80);
}

/* A tail call goes to the start of a function: only a part of the loop is entered further in. */
static struct interleave_range most_entered(const struct frame_index *index,
                                            const unsigned char *code, struct interleave_range eval)
{
    struct {
        uint64_t key; /* a function's start */
        uint32_t value;
    } *jumps = NULL;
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
        struct interleave_range function;
        frame_index_around(index, target, &function.start, &function.end);
        if (!function.start || function.start == target || function.end == UINT64_MAX)
            continue;
        uint32_t count = hmget(jumps, function.start) + 1;
        hmput(jumps, function.start, count);
        if (count > most) {
            most = count;
            cold = function;
        }
    }
    hmfree(jumps);
    return cold;
}

struct interleave_range python_eval_cold(const struct binary *binary, struct interleave_range eval)
{
    Elf *elf = binary_is_intact(binary) ? binary_elf(binary) : NULL;
    struct frame_index index = frame_index_read(elf);
    size_t size = 0;
    const unsigned char *code = index.count ? binary_bytes_at(elf, eval.start, &size) : NULL;
    struct interleave_range cold = {0};
    if (code && eval.end - eval.start <= size)
        cold = most_entered(&index, code, eval);
    elf_end(elf);
    return cold;
}
