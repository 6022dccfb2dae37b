/* A small HTTP server for GET requests, on libmicrohttpd. Each client has a thread of its own. */
#ifndef PYSHIM_SERVE_HTTP_H
#define PYSHIM_SERVE_HTTP_H

#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

enum {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_NOT_ALLOWED = 405,
    HTTP_UNAVAILABLE = 503,
};

struct http_request {
    const char *path;
    FILE *body;  /* of the answer */
    bool binary; /* set if that is not text */
    struct MHD_Connection *connection;
};

/* The value of a query parameter, or NULL. */
const char *http_parameter(const struct http_request *request, const char *name);

/* Sleeps. False if the client left first, or the server is stopping. */
bool http_wait(const struct http_request *request, int64_t ns);

struct http_server {
    const char *host, *port;
    const char **allowed_hosts; /* stb_ds array: further names for the Host header */
    unsigned (*answer)(void *context, struct http_request *request); /* returns the status */
    void *context;

    /* Set by http_start. */
    char url[128];
    bool on_loopback;
    struct MHD_Daemon *daemon;
};

bool http_start(struct http_server *server, struct error *error);
void http_stop(struct http_server *server);

#endif
