#include "symbols/python_source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/containers.h"
#include "base/text.h"
#include "symbols/python_scopes.h"
#include "symbols/python_text.h"

#define FILE_BYTES_MAX (64U << 20)
#define LINE_BYTES_MAX 4096

/* Past either, the cache starts afresh. */
#define CACHED_BYTES_MAX (64U << 20)
#define CACHED_FILES_MAX 4096

/* Any write, or another file put in its place, changes this. */
struct stamp {
    uint64_t device, inode, size;
    int64_t change_ns;
};

struct python_source {
    size_t users;
    char *path;
    struct stamp stamp;
    uint64_t hash;
    char *text; /* NULL if unknown */
    bool keeps_text;
    uint32_t *line_starts;       /* made at first use */
    struct python_scope *scopes; /* the same */
    const struct profile *profile;
    uint32_t epoch;
    source_id id;
};

struct python_sources {
    bool keep_text;
    size_t cached_bytes;
    struct {
        char *key; /* the value's own path */
        struct python_source *value;
    } * cache;
};

static struct stamp stamp_of(const struct stat *status)
{
    return (struct stamp){status->st_dev, status->st_ino, (uint64_t)status->st_size,
                          status->st_ctim.tv_sec * INT64_C(1000000000) + status->st_ctim.tv_nsec};
}

static bool is_same(struct stamp a, struct stamp b)
{
    return !memcmp(&a, &b, sizeof a);
}

/* Opening anything but a regular file could block, or have an effect. */
static bool look_at(const char *path, struct stamp *stamp)
{
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return false;
    *stamp = stamp_of(&status);
    return true;
}

static char *read_stamped(const char *path, struct stamp stamp, uint64_t *hash)
{
    int fd = stamp.size <= FILE_BYTES_MAX ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd < 0)
        return NULL;
    char *bytes = xmalloc(stamp.size + 1);
    char *text = NULL;
    struct stat after;
    if (read(fd, bytes, stamp.size) == (ssize_t)stamp.size && !fstat(fd, &after) &&
        is_same(stamp, stamp_of(&after))) {
        bytes[stamp.size] = '\0';
        *hash = XXH3_64bits(bytes, stamp.size);
        text = python_text_from_source(bytes, stamp.size);
    }
    free(bytes);
    close(fd);
    return text;
}

char *python_source_read(const char *path, uint64_t *hash)
{
    struct stamp stamp;
    *hash = 0;
    return look_at(path, &stamp) ? read_stamped(path, stamp, hash) : NULL;
}

struct python_sources *python_sources_new(bool keep_text)
{
    struct python_sources *sources = xcalloc(1, sizeof *sources);
    sources->keep_text = keep_text;
    return sources;
}

static void empty_cache(struct python_sources *sources)
{
    for (size_t i = 0; i < shlenu(sources->cache); i++)
        python_source_close(sources->cache[i].value);
    shfree(sources->cache);
    sources->cached_bytes = 0;
}

void python_sources_free(struct python_sources *sources)
{
    empty_cache(sources);
    free(sources);
}

static struct python_source *source_new(const char *path)
{
    struct python_source *source = xcalloc(1, sizeof *source);
    source->users = 1;
    source->path = xstrdup(path);
    return source;
}

static struct python_source *open_cached(struct python_sources *sources, const char *path,
                                         const char *open_path, struct stamp stamp)
{
    if (sources->cached_bytes > CACHED_BYTES_MAX || shlenu(sources->cache) > CACHED_FILES_MAX)
        empty_cache(sources);
    struct python_source *source = shget(sources->cache, path);
    if (source && !is_same(source->stamp, stamp)) {
        (void)shdel(sources->cache, path);
        python_source_close(source);
        source = NULL;
    }
    if (!source) {
        source = source_new(path);
        source->stamp = stamp;
        source->keeps_text = sources->keep_text;
        source->text = read_stamped(open_path, stamp, &source->hash);
        sources->cached_bytes += stamp.size;
        shput(sources->cache, source->path, source);
    }
    source->users++;
    return source;
}

struct python_source *python_source_open(struct python_sources *sources,
                                         const struct python_viewpoint *viewpoint, const char *name)
{
    /* Such as "<string>" and "<frozen os>". */
    if (*name == '<')
        return source_new(name);
    const char *relative = name;
    while (text_starts_with(relative, "./"))
        relative += strlen("./");
    const char *slash = strcmp(viewpoint->folder, "/") ? "/" : "";
    char *path = *name == '/' ? xstrdup(name) : concat(viewpoint->folder, slash, relative, NULL);
    char *open_path = concat(viewpoint->root, path, NULL);
    struct stamp stamp;
    struct python_source *source;
    if (!look_at(open_path, &stamp))
        source = source_new(name);
    else if (stamp.change_ns > viewpoint->start_ns)
        source = source_new(path);
    else
        source = open_cached(sources, path, open_path, stamp);
    free(open_path);
    free(path);
    return source;
}

void python_source_close(struct python_source *source)
{
    if (!source || --source->users)
        return;
    arrfree(source->scopes);
    arrfree(source->line_starts);
    free(source->text);
    free(source->path);
    free(source);
}

source_id python_source_intern(struct python_source *source, bool is_users, struct profile *profile)
{
    if (source->profile != profile || source->epoch != profile->epoch) {
        struct source entry = {.path = profile_string(profile, source->path), .hash = source->hash};
        if (source->text && source->keeps_text && is_users)
            entry.text = profile_string(profile, source->text);
        source->id = profile_source(profile, entry);
        source->profile = profile;
        source->epoch = profile->epoch;
    }
    return source->id;
}

string_id python_source_line(struct python_source *source, uint32_t line, struct profile *profile)
{
    if (!source->text || !source->keeps_text)
        return 0;
    if (!source->line_starts) {
        arrput(source->line_starts, 0);
        for (const char *at = source->text; (at = strchr(at, '\n')); at++)
            arrput(source->line_starts, (uint32_t)(at + 1 - source->text));
    }
    if (!line || line > arrlenu(source->line_starts))
        return 0;
    const char *start = source->text + source->line_starts[line - 1];
    size_t length = 0;
    while (start[length] && start[length] != '\n' &&
           (length < LINE_BYTES_MAX || (start[length] & 0xc0) == 0x80))
        length++;
    char *text = xmemdup(start, length, length + 1);
    string_id id = profile_string(profile, text);
    free(text);
    return id;
}

char *python_source_qualify(struct python_source *source, const char *name, uint32_t first_line)
{
    if (!source->scopes)
        source->scopes = python_scopes_scan(source->text ? source->text : "");
    return python_scopes_qualify(source->scopes, name, first_line);
}
