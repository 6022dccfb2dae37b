/* Samples a stream of bytes without bias.
 *
 * The stream is cut into stretches. One byte of each is drawn at random, and stands for the whole
 * stretch. So every allocation's expected weight is its size, as with Poisson sampling, but the
 * weights of a run of allocations add up to its size within one stretch. A stretch's length is
 * chosen as it begins, and may depend on anything that came before. */
#ifndef PYSHIM_MEMORY_STREAM_H
#define PYSHIM_MEMORY_STREAM_H

#include <stdint.h>

/* All zeros is a valid start, with a countdown of 0. */
struct stream {
    uint32_t
        weight;    /* of the drawn byte, if the countdown leads to one; else to the stretch's end */
    uint32_t rest; /* of the stretch, from that byte on */
};

/* Call it when taking an allocation's size off `*countdown` has left that negative. Returns the
 * allocation's weight, which may be 0. `length` and `random` are for the next stretch. */
static inline uint64_t stream_weigh(struct stream *stream, int64_t *countdown, uint32_t length,
                                    uint32_t random)
{
    int64_t weight = stream->weight;
    int64_t beyond = -*countdown - (weight ? stream->rest : 0);
    stream->weight = 0;
    if (beyond <= 0) {
        *countdown = -beyond;
        return (uint64_t)weight;
    }
    if (beyond >= length) {
        *countdown = 0;
        return (uint64_t)(weight + beyond);
    }
    uint32_t drawn = (uint32_t)((uint64_t)random * length >> 32);
    if (drawn < beyond) {
        *countdown = length - beyond;
        return (uint64_t)weight + length;
    }
    *countdown = drawn - beyond;
    *stream = (struct stream){length, length - drawn};
    return (uint64_t)weight;
}

#endif
