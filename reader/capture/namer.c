#include "capture/namer.h"

#include <pthread.h>

#include "base/containers.h"
#include "capture/queue.h"

struct request {
    struct native_symbols *symbols;
    frame_id frame;
    uint64_t offset;
    struct native_name *names;
};

/* One without requests ends the thread. */
struct batch {
    struct queue_item item;
    struct request *requests;
};

struct namer {
    struct request *asked;
    size_t outstanding; /* batches */
    struct queue questions, answers;
    bool has_thread;
    pthread_t thread;
};

static void answer(struct namer *namer, struct batch *batch)
{
    for (struct request *r = batch->requests; r < batch->requests + arrlen(batch->requests); r++)
        r->names = native_symbols_find(r->symbols, r->offset);
    queue_put(&namer->answers, &batch->item);
}

static void *run(void *argument)
{
    struct namer *namer = argument;
    for (struct batch *batch; (batch = queue_take(&namer->questions, QUEUE_FOREVER))->requests;)
        answer(namer, batch);
    return NULL;
}

struct namer *namer_new(void)
{
    struct namer *namer = xcalloc(1, sizeof *namer);
    queue_init(&namer->questions);
    queue_init(&namer->answers);
    return namer;
}

void namer_free(struct namer *namer)
{
    struct batch last = {0};
    if (namer->has_thread) {
        queue_put(&namer->questions, &last.item);
        pthread_join(namer->thread, NULL);
    }
    free(namer);
}

void namer_ask(struct namer *namer, struct native_symbols *symbols, frame_id frame, uint64_t offset)
{
    arrput(namer->asked, ((struct request){symbols, frame, offset, NULL}));
}

static void send_asked(struct namer *namer)
{
    struct batch *batch = xcalloc(1, sizeof *batch);
    batch->requests = namer->asked;
    namer->asked = NULL;
    namer->outstanding++;
    namer->has_thread = namer->has_thread || pthread_create(&namer->thread, NULL, run, namer) == 0;
    if (namer->has_thread)
        queue_put(&namer->questions, &batch->item);
    else
        answer(namer, batch);
}

bool namer_exchange(struct namer *namer, struct profile *profile, bool waits)
{
    if (namer->asked)
        send_asked(namer);
    for (; namer->outstanding; namer->outstanding--) {
        struct batch *batch = queue_take(&namer->answers, waits ? QUEUE_FOREVER : 0);
        if (!batch)
            return false;
        for (size_t i = 0; i < arrlenu(batch->requests); i++)
            native_names_apply(batch->requests[i].names, profile, batch->requests[i].frame);
        arrfree(batch->requests);
        free(batch);
    }
    return true;
}
