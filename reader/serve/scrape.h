/* Answers Go's /debug/pprof requests from a capture, or from a folder of windows. It only reads
 * their files, anew for each request, so no client can hold up a recorder. */
#ifndef PYSHIM_SERVE_SCRAPE_H
#define PYSHIM_SERVE_SCRAPE_H

#include <pthread.h>

#include "analysis/analysis.h"
#include "serve/http.h"

#define SCRAPE_PREFIX "/debug/pprof/"

struct scrape {
    const char *path;
    struct query query;   /* each request sets the metric and the range */
    pthread_mutex_t lock; /* one profile is in memory at a time */
    bool was_live;        /* a recorder has been seen */
};

/* Fails if the path holds no capture. */
bool scrape_check(struct scrape *scrape, struct error *error);

/* For struct http_server; the context is a struct scrape. */
unsigned scrape_answer(void *context, struct http_request *request);

#endif
