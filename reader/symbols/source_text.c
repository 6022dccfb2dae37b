#include "symbols/source_text.h"

#include <unistd.h>
#include <xxhash.h>

#include "base/containers.h"
#include "base/text.h"
#include "symbols/debug_file.h"
#include "symbols/python_source.h"

#define SOURCE_MAX_BYTES (256 << 20)

struct file {
    char *text; /* NULL if it could not be read */
    uint64_t hash;
    int64_t mtime_ns;
};

struct search {
    bool is_python;
    uint64_t hash; /* 0 if none was recorded */
    int64_t built_ns;
    char *text;
    char *rejected; /* the path of a file that was there but is not the same */
};

static struct file read_file(const char *path)
{
    struct file file = {0};
    struct stat status;
    int fd = binary_open_regular(path, &status);
    if (fd < 0)
        return file;
    if (status.st_size <= SOURCE_MAX_BYTES) {
        file.text = xcalloc(status.st_size + 1, 1);
        ssize_t size = read(fd, file.text, status.st_size);
        file.hash = XXH3_64bits(file.text, size > 0 ? size : 0);
        file.mtime_ns = binary_mtime_ns(&status);
    }
    close(fd);
    return file;
}

uint64_t source_text_hash(const char *path, int64_t built_ns)
{
    struct file file = read_file(path);
    free(file.text);
    return file.mtime_ns <= built_ns ? file.hash : 0;
}

/* Compilers count CRLF and a lone CR as one line end each. */
static void clean_text(char *text)
{
    static const char mark[] = "\xef\xbb\xbf";
    const char *from = text + (text_starts_with(text, mark) ? strlen(mark) : 0);
    for (; *from; from++)
        if (from[0] != '\r' || from[1] != '\n')
            *text++ = *from == '\r' ? '\n' : *from;
    *text = '\0';
}

static bool try_file(const char *path, void *argument)
{
    struct search *search = argument;
    struct file file = {0};
    if (search->is_python)
        file.text = python_source_read(path, &file.hash);
    else
        file = read_file(path);
    if (!file.text)
        return false;
    if (search->hash ? file.hash == search->hash : file.mtime_ns <= search->built_ns) {
        clean_text(file.text);
        search->text = file.text;
        return true;
    }
    if (!search->rejected)
        search->rejected = xstrdup(path);
    free(file.text);
    return false;
}

/* Captures of several builds may have been merged, and then no one text fits them all. */
static bool find_recorded_hash(const struct profile *profile, const char *file, uint64_t *hash)
{
    for (size_t i = 1; i < arrlenu(profile->sources); i++) {
        const struct source *source = &profile->sources[i];
        if (!source->hash || strcmp(profile->strings[source->path], file) != 0)
            continue;
        if (*hash && *hash != source->hash)
            return false;
        *hash = source->hash;
    }
    return true;
}

static void explain(const struct search *search, const char *file, const char *binary,
                    struct error *error)
{
    if (!search->rejected)
        error_set(error,
                  "%s is not on this machine: pass --source-search-dir with a folder that holds it",
                  file);
    else if (search->hash)
        error_set(error,
                  "%s has changed since the run: record again, or pass --source-search-dir with a "
                  "folder that holds the old version",
                  search->rejected);
    else
        error_set(error,
                  "%s is newer than %s: rebuild and record again or, if the text is the same, give "
                  "it the binary's time with touch -r",
                  search->rejected, binary);
}

char *source_text_find(const struct profile *profile, function_id id, const char *file,
                       const char *const *dirs, struct error *error)
{
    const struct function *function = &profile->functions[id];
    const struct source *source = &profile->sources[function->source];
    const struct module *module = &profile->modules[function->module];
    if (source->text)
        return xstrdup(profile->strings[source->text]);

    struct search search = {.is_python = function->kind == FUNCTION_PYTHON,
                            .hash = source->hash,
                            .built_ns = module->mtime_ns};
    if (search.is_python && !source->hash) {
        error_set(error,
                  "%s has no source: during the run it was unreadable, changed, or not a file",
                  file);
        return NULL;
    }
    if (!search.is_python && !find_recorded_hash(profile, file, &search.hash)) {
        error_set(error, "%s differs between the captures: open one at a time", file);
        return NULL;
    }
    const char *path = function->source ? profile->strings[source->path] : file;
    if (!debug_file_try_places(path, dirs, try_file, &search))
        explain(&search, path, profile->strings[module->path], error);
    free(search.rejected);
    return search.text;
}
