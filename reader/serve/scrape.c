#include "serve/scrape.h"

#include <malloc.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/pools.h"
#include "base/containers.h"
#include "base/moment.h"
#include "base/text.h"
#include "output/format.h"
#include "profile/restated.h"
#include "pyshim/time.h"
#include "store/folder.h"
#include "store/follow.h"
#include "store/reader.h"
#include "symbols/native.h"

enum {
    MAX_SECONDS = 600
};

/* By then a recorder has written a sample. */
#define WRITE_DELAY_NS NS_PER_S

/* It writes a wait that is still going on once a second. */
#define WAIT_DELAY_NS NS_PER_S
/* Scrapers subtract each running total from the next, so its start must seldom move. */
#define TOTAL_PERIOD_NS (600 * NS_PER_S)

struct endpoint {
    const char *name;
    enum metric_id metric;
    int default_seconds; /* 0 for a running total */
    const char *summary;
};

static const struct endpoint endpoints[] = {
    {"profile", METRIC_CPU, 30, "CPU time in the next ?seconds=30"},
    {"wall", METRIC_WALL, 30, "wall time in the next ?seconds=30"},
    {"heap", METRIC_LEAKED, 0, "memory held now"},
    {"allocs", METRIC_ALLOCATED, 0, "memory allocated lately, or in the next ?seconds=N"},
};

static int64_t now_ns(void)
{
    return (int64_t)time_now_ns(CLOCK_REALTIME);
}

bool scrape_check(struct scrape *scrape, struct error *error)
{
    struct follow follow = follow_new(scrape->path, 1);
    bool found = follow_update(&follow, error);
    scrape->was_live |= follow.is_live;
    follow_free(&follow);
    return found;
}

static bool add_file(struct profile *profile, const char *path, struct error *error)
{
    struct store_reader *reader = store_reader_open(path, error);
    bool added = reader != NULL && store_reader_update(reader, profile, error);
    store_reader_close(reader);
    return added;
}

/* All of a file, or the newest windows: each starts by saying what is held. */
static bool load_newest(const char *path, struct profile *profile, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return add_file(profile, path, error);
    char **paths = NULL;
    int64_t *times_ns = NULL;
    bool loaded = folder_list(path, &paths, error);
    int64_t oldest_ns = folder_times(paths, &times_ns) - FOLDER_LATE_WRITES_NS;
    for (size_t i = 0; loaded && i < arrlenu(paths); i++)
        if (times_ns[i] >= oldest_ns) /* a recorder may drop it at any moment */
            loaded = add_file(profile, paths[i], error) || access(paths[i], F_OK) != 0;
    free(times_ns);
    folder_free_paths(paths);
    return loaded;
}

static void forget_ended_processes(struct profile *profile)
{
    size_t kept = 0;
    for (size_t i = 0; i < arrlenu(profile->events); i++)
        if (profile->processes[profile->threads[profile->events[i].thread].process].end_ns == 0)
            profile->events[kept++] = profile->events[i];
    arrsetlen(profile->events, kept);
}

static unsigned write_profile(struct profile *profile, const struct query *query,
                              struct http_request *request, struct error *error)
{
    if (!profile->complete)
        native_name_missing(profile, query->debug_dirs);
    pools_charge(profile);
    struct analysis *analysis = analysis_new(profile, query);
    request->binary = format_find("pprof")->write(analysis, request->body, error);
    analysis_free(analysis);
    return request->binary ? HTTP_OK : HTTP_UNAVAILABLE;
}

/* Finds out whether the run records the metric, and answers at once for what is held. */
static unsigned read_newest(const struct scrape *scrape, const struct query *query,
                            struct http_request *request, struct error *error)
{
    const struct metric *metric = query->metric;
    struct profile *profile = profile_new();
    unsigned status = load_newest(scrape->path, profile, error) ? HTTP_OK : HTTP_UNAVAILABLE;
    if (status == HTTP_OK && arrlenu(profile->events) > 0 && !metric_recorded(metric, profile)) {
        error_set(error, "the run does not record this; start it with %s", metric->record_option);
        status = HTTP_NOT_FOUND;
    } else if (status == HTTP_OK && metric->sum != SUM_EVENTS) {
        restated_join(profile);
        if (scrape->was_live)
            forget_ended_processes(profile);
        status = write_profile(profile, query, request, error);
    }
    profile_free(profile);
    return status;
}

/* Without an end to the query's range, it is the last `span_ns` of the capture. */
static unsigned read_span(const struct scrape *scrape, struct query query, int64_t span_ns,
                          struct http_request *request, struct error *error)
{
    /* A second more, for the time that reading takes. */
    int64_t reach_ns =
        query.filter.until_ns != 0 ? now_ns() - query.filter.since_ns + NS_PER_S : span_ns;
    struct follow follow = follow_new(scrape->path, reach_ns);
    unsigned status = HTTP_UNAVAILABLE;
    if (follow_update(&follow, error)) {
        if (query.filter.until_ns == 0 && follow.end_ns > span_ns)
            query.filter.since_ns = follow.end_ns - span_ns;
        status = write_profile(follow.profile, &query, request, error);
    }
    follow_free(&follow);
    return status;
}

static void unlock(struct scrape *scrape)
{
    malloc_trim(0);
    pthread_mutex_unlock(&scrape->lock);
}

static unsigned answer(struct scrape *scrape, const struct metric *metric, int64_t span_ns,
                       struct http_request *request, struct error *error)
{
    int64_t asked_ns = now_ns();
    struct query query = scrape->query;
    query.metric = metric;
    pthread_mutex_lock(&scrape->lock);
    unsigned status = scrape_check(scrape, error) ? HTTP_OK : HTTP_UNAVAILABLE;
    if (status == HTTP_OK && metric->record_option != NULL)
        status = read_newest(scrape, &query, request, error);
    bool is_live = scrape->was_live;
    unlock(scrape);
    if (status != HTTP_OK || request->binary)
        return status;

    if (is_live) {
        query.filter.since_ns =
            span_ns ? asked_ns : (asked_ns / TOTAL_PERIOD_NS - 1) * TOTAL_PERIOD_NS;
        query.filter.until_ns = asked_ns + span_ns;
    }
    int64_t delay_ns = WRITE_DELAY_NS + (metric == &metrics[METRIC_WALL] ? WAIT_DELAY_NS : 0);
    int64_t wait_ns = asked_ns + span_ns + delay_ns - now_ns();
    if (is_live && span_ns != 0 && wait_ns > 0 && !http_wait(request, wait_ns)) {
        error_set(error, "the request was given up");
        return HTTP_UNAVAILABLE;
    }
    pthread_mutex_lock(&scrape->lock);
    status = read_span(scrape, query, span_ns ? span_ns : asked_ns, request, error);
    unlock(scrape);
    return status;
}

static bool parse_seconds(const struct endpoint *endpoint, const char *text, int64_t *span_ns,
                          struct error *error)
{
    *span_ns = endpoint->default_seconds * NS_PER_S;
    if (text == NULL)
        return true;
    if (metrics[endpoint->metric].sum != SUM_EVENTS)
        return error_set(error, "%s is of one moment: leave out seconds", endpoint->name);
    char *end = NULL;
    long seconds = strtol(text, &end, 10);
    if (*end != '\0' || seconds < 1 || seconds > MAX_SECONDS)
        return error_set(error, "seconds must be a whole number from 1 to %d", MAX_SECONDS);
    *span_ns = seconds * NS_PER_S;
    return true;
}

static unsigned list_endpoints(const struct http_request *request)
{
    for (size_t i = 0; i < ARRAY_SIZE(endpoints); i++)
        fprintf(request->body, SCRAPE_PREFIX "%-8s %s\n", endpoints[i].name, endpoints[i].summary);
    bool is_index = strcmp(request->path, "/") == 0 || strcmp(request->path, SCRAPE_PREFIX) == 0;
    return is_index ? HTTP_OK : HTTP_NOT_FOUND;
}

unsigned scrape_answer(void *context, struct http_request *request)
{
    const struct endpoint *endpoint = NULL;
    for (size_t i = 0; text_starts_with(request->path, SCRAPE_PREFIX) && i < ARRAY_SIZE(endpoints);
         i++)
        if (strcmp(request->path + strlen(SCRAPE_PREFIX), endpoints[i].name) == 0)
            endpoint = &endpoints[i];
    if (endpoint == NULL)
        return list_endpoints(request);
    struct error error;
    int64_t span_ns = 0;
    unsigned status = parse_seconds(endpoint, http_parameter(request, "seconds"), &span_ns, &error)
                          ? answer(context, &metrics[endpoint->metric], span_ns, request, &error)
                          : HTTP_BAD_REQUEST;
    if (status != HTTP_OK)
        fprintf(request->body, "%s\n", error.text);
    return status;
}
