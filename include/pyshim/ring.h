/* A single-producer, single-consumer ring of records in shared memory. */
#ifndef PYSHIM_RING_H
#define PYSHIM_RING_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RING_BYTES (1U << 20)
#define RING_RECORD_MAX (RING_BYTES / 4)

/* Starts every record. A record is contiguous; type 0 pads the ring's end. */
struct ring_record {
    uint32_t size; /* with this header; a multiple of 8 */
    uint32_t type;
};

/* Byte counts that only grow. */
struct ring_cursors {
    _Alignas(64) _Atomic uint64_t head; /* written by the producer */
    _Atomic uint64_t tail;              /* written by the consumer, a few times a second */
};

/* The producer's private side. Nothing in shared memory can steer it outside `data`. */
struct ring_writer {
    struct ring_cursors *cursors;
    unsigned char *data;
    uint64_t head;
    uint64_t reserved_head;
};

static inline size_t ring_align(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

static inline size_t ring_room(const struct ring_writer *ring)
{
    /* Pairs with the release in ring_read: the consumer has copied all before `tail`. */
    uint64_t used = ring->head - atomic_load_explicit(&ring->cursors->tail, memory_order_acquire);
    return used < RING_BYTES ? RING_BYTES - used : 0;
}

/* Returns a record of `size` bytes with its header filled in, or NULL if there is no room.
 * A record that is never committed leaves no trace. */
static inline void *ring_reserve(struct ring_writer *ring, uint32_t type, size_t size)
{
    size_t offset = ring->head % RING_BYTES;
    size_t to_end = RING_BYTES - offset;
    size = ring_align(size);
    size_t padding = size > to_end ? to_end : 0;
    if (size > RING_RECORD_MAX || padding + size > ring_room(ring))
        return NULL;
    if (padding) {
        *(struct ring_record *)(ring->data + offset) = (struct ring_record){(uint32_t)padding, 0};
        offset = 0;
    }
    struct ring_record *record = (struct ring_record *)(ring->data + offset);
    *record = (struct ring_record){(uint32_t)size, type};
    ring->reserved_head = ring->head + padding + size;
    return record;
}

/* Shortens the record that was reserved last. */
static inline void ring_shrink(struct ring_writer *ring, struct ring_record *record,
                               size_t reserved, size_t size)
{
    ring->reserved_head -= ring_align(reserved) - ring_align(size);
    record->size = (uint32_t)ring_align(size);
}

static inline void ring_commit(struct ring_writer *ring)
{
    ring->head = ring->reserved_head;
    /* Pairs with the acquire in ring_pending. */
    atomic_store_explicit(&ring->cursors->head, ring->head, memory_order_release);
}

/* How many bytes follow `tail`, the consumer's private cursor. The producer may scribble, so a
 * result above RING_BYTES is possible and means damage. */
static inline uint64_t ring_pending(const struct ring_cursors *cursors, uint64_t tail)
{
    return atomic_load_explicit(&cursors->head, memory_order_acquire) - tail;
}

/* Copies out `size` pending bytes, at most RING_BYTES, and gives their room back. */
static inline void ring_read(struct ring_cursors *cursors, const unsigned char *data,
                             uint64_t *tail, unsigned char *copy, size_t size)
{
    size_t offset = *tail % RING_BYTES;
    size_t first = size < RING_BYTES - offset ? size : RING_BYTES - offset;
    __builtin_memcpy(copy, data + offset, first);
    __builtin_memcpy(copy + first, data, size - first);
    *tail += size;
    atomic_store_explicit(&cursors->tail, *tail, memory_order_release);
}

/* The record at `*at` in a copy, advancing `*at`. NULL at the end; if `*at` is then short of
 * `size`, the rest is damaged. */
static inline const struct ring_record *ring_next(const unsigned char *copy, size_t size,
                                                  size_t *at)
{
    if (size - *at < sizeof(struct ring_record))
        return NULL;
    const struct ring_record *record = (const struct ring_record *)(copy + *at);
    if (record->size < sizeof *record || record->size % 8 || record->size > size - *at)
        return NULL;
    *at += record->size;
    return record;
}

#endif
