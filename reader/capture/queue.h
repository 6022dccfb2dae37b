/* Hands work from one thread to another. A producer never waits. */
#ifndef PYSHIM_CAPTURE_QUEUE_H
#define PYSHIM_CAPTURE_QUEUE_H

#include <semaphore.h>
#include <stdatomic.h>
#include <stdint.h>
#include <urcu/wfcqueue.h>

/* The first member of whatever is queued. */
struct queue_item {
    struct cds_wfcq_node node;
    atomic_bool filled;
};

struct queue {
    struct cds_wfcq_head head;
    struct cds_wfcq_tail tail;
    sem_t count;
};

#define QUEUE_FOREVER UINT64_MAX

void queue_init(struct queue *queue);
void queue_put(struct queue *queue, struct queue_item *item);

/* The oldest item, or NULL if none has come by `deadline_ns` on CLOCK_MONOTONIC. */
void *queue_take(struct queue *queue, uint64_t deadline_ns);

#endif
