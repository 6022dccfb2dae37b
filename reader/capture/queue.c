#include "capture/queue.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

#include "pyshim/time.h"

void queue_init(struct queue *queue)
{
    cds_wfcq_init(&queue->head, &queue->tail);
    sem_init(&queue->count, 0, 0);
}

void queue_put(struct queue *queue, struct queue_item *item)
{
    cds_wfcq_node_init(&item->node);
    /* Pairs with queue_take. liburcu orders this too, but in assembly that no checker can see. */
    atomic_store_explicit(&item->filled, true, memory_order_release);
    cds_wfcq_enqueue(&queue->head, &queue->tail, &item->node);
    sem_post(&queue->count);
}

void *queue_take(struct queue *queue, uint64_t deadline_ns)
{
    /* sem_clockwait would spare the conversion, but needs glibc 2.30. */
    struct timespec deadline =
        time_spec(time_now_ns(CLOCK_REALTIME) + deadline_ns - time_now_ns(CLOCK_MONOTONIC));
    if (TEMP_FAILURE_RETRY(deadline_ns == QUEUE_FOREVER
                               ? sem_wait(&queue->count)
                               : sem_timedwait(&queue->count, &deadline)) != 0)
        return NULL;
    struct queue_item *item =
        (struct queue_item *)cds_wfcq_dequeue_blocking(&queue->head, &queue->tail);
    return atomic_load_explicit(&item->filled, memory_order_acquire) ? item : NULL;
}
