#include "serve/http.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <microhttpd.h>
#include <netdb.h>
#include <poll.h>
#include <unistd.h>

#include "base/containers.h"
#include "pyshim/time.h"

#define LIBRARY "libmicrohttpd.so.12"

enum {
    MAX_CLIENTS = 32,
    SILENCE_LIMIT_S = 10, /* of a client that neither sends nor takes a byte */
};

#define FUNCTION(name) __typeof__(name) *name
static struct {
    FUNCTION(MHD_start_daemon);
    FUNCTION(MHD_stop_daemon);
    FUNCTION(MHD_lookup_connection_value);
    FUNCTION(MHD_get_connection_info);
    FUNCTION(MHD_create_response_from_buffer);
    FUNCTION(MHD_add_response_header);
    FUNCTION(MHD_queue_response);
    FUNCTION(MHD_destroy_response);
} mhd;

static bool load_library(struct error *error)
{
    void *library = dlopen(LIBRARY, RTLD_LAZY);
#define LOAD(function) (mhd.function = dlsym(library, #function))
    if (library && LOAD(MHD_start_daemon) && LOAD(MHD_stop_daemon) &&
        LOAD(MHD_lookup_connection_value) && LOAD(MHD_get_connection_info) &&
        LOAD(MHD_create_response_from_buffer) && LOAD(MHD_add_response_header) &&
        LOAD(MHD_queue_response) && LOAD(MHD_destroy_response))
        return true;
    return error_set(error, "serving needs " LIBRARY
                            ": install libmicrohttpd (libmicrohttpd-dev on Debian and Ubuntu)");
}

const char *http_parameter(const struct http_request *request, const char *name)
{
    return mhd.MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

bool http_wait(const struct http_request *request, int64_t ns)
{
    const union MHD_ConnectionInfo *info =
        mhd.MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    struct pollfd client = {.fd = info->connect_fd, .events = POLLRDHUP};
    struct timespec length = time_spec((uint64_t)ns);
    return ppoll(&client, 1, &length, NULL) == 0;
}

/* Whether `host` is an IP address. Sets `*is_loopback` if so. */
static bool parse_address(const char *host, bool *is_loopback)
{
    struct in_addr four;
    struct in6_addr six;
    if (inet_pton(AF_INET, host, &four) == 1)
        *is_loopback = ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET;
    else if (inet_pton(AF_INET6, host, &six) == 1)
        *is_loopback = IN6_IS_ADDR_LOOPBACK(&six);
    else
        return false;
    return true;
}

/* A web page can point a name of its own at this server's address, and then read its answers.
 * Such a request gives itself away by that name. */
static bool is_host_allowed(const struct http_server *server, const char *header)
{
    if (header == NULL)
        return false;
    char *host = *header == '[' ? xstrndup(header + 1, strcspn(header + 1, "]"))
                                : xstrndup(header, strcspn(header, ":"));
    bool is_loopback = false;
    bool allowed = strcasecmp(host, "localhost") == 0 || strcasecmp(host, server->host) == 0 ||
                   (parse_address(host, &is_loopback) && (is_loopback || !server->on_loopback));
    for (size_t i = 0; i < arrlenu(server->allowed_hosts); i++)
        allowed |= strcasecmp(host, server->allowed_hosts[i]) == 0;
    free(host);
    return allowed;
}

static unsigned answer(const struct http_server *server, const char *method,
                       struct http_request *request)
{
    if (!is_host_allowed(server, mhd.MHD_lookup_connection_value(
                                     request->connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST))) {
        fputs("this server does not go by that name; start it with --allow-host NAME\n",
              request->body);
        return HTTP_FORBIDDEN;
    }
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0) {
        fputs("only GET is answered\n", request->body);
        return HTTP_NOT_ALLOWED;
    }
    return server->answer(server->context, request);
}

/* Answering at the first call, before any body is read, closes the connection afterwards: so no
 * idle client keeps one of the places. */
static enum MHD_Result handle(void *server, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **state)
{
    (void)version, (void)upload, (void)upload_size, (void)state;
    char *body = NULL;
    size_t size = 0;
    struct http_request request = {path, open_memstream(&body, &size), false, connection};
    if (request.body == NULL)
        return MHD_NO;
    unsigned status = answer(server, method, &request);
    fclose(request.body);
    struct MHD_Response *response =
        mhd.MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE);
    if (response == NULL) {
        free(body);
        return MHD_NO;
    }
    mhd.MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                                request.binary ? "application/octet-stream"
                                               : "text/plain; charset=utf-8");
    mhd.MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    mhd.MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, MHD_HTTP_METHOD_GET);
    /* With this header, pprof shows its user the text of an error. */
    mhd.MHD_add_response_header(response, "X-Go-Pprof", "1");
    enum MHD_Result result = mhd.MHD_queue_response(connection, status, response);
    mhd.MHD_destroy_response(response);
    return result;
}

static void describe_socket(struct http_server *server, int fd)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    char host[64] = "", port[8] = "";
    getsockname(fd, (struct sockaddr *)&address, &size);
    getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    parse_address(host, &server->on_loopback);
    snprintf(server->url, sizeof server->url, strchr(host, ':') ? "http://[%s]:%s" : "http://%s:%s",
             host, port);
}

/* -1 on failure. */
static int open_socket(const struct http_server *server, struct error *error)
{
    struct addrinfo *found = NULL, hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    int failure = getaddrinfo(server->host, server->port, &hints, &found);
    if (failure != 0) {
        error_set(error, "cannot listen on %s: %s; give --listen an address of this machine",
                  server->host, gai_strerror(failure));
        return -1;
    }
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, found->ai_addr, found->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0) {
        error_set(error, "cannot listen on %s, port %s: %m; choose another with --listen",
                  server->host, server->port);
        if (fd >= 0)
            close(fd);
        fd = -1;
    }
    freeaddrinfo(found);
    return fd;
}

bool http_start(struct http_server *server, struct error *error)
{
    int fd = load_library(error) ? open_socket(server, error) : -1;
    if (fd < 0)
        return false;
    describe_socket(server, fd);
    server->daemon = mhd.MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        handle, server, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)MAX_CLIENTS, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)SILENCE_LIMIT_S,
        MHD_OPTION_END);
    return server->daemon != NULL || error_set(error, "cannot start the HTTP server: %m");
}

void http_stop(struct http_server *server)
{
    mhd.MHD_stop_daemon(server->daemon);
}
