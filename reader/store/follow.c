#include "store/follow.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/containers.h"
#include "pyshim/time.h"
#include "store/folder.h"
#include "store/reader.h"

/* Tables with fewer entries are not worth reading anew. */
enum {
    SMALL_TABLES = 20000
};

struct followed {
    char *path;
    struct store_reader *reader;
    int64_t modified_ns;
};

struct follow follow_new(const char *path, int64_t span_ns)
{
    return (struct follow){.profile = profile_new(), .span_ns = span_ns, .path = xstrdup(path)};
}

static void close_file(struct follow *follow, size_t index)
{
    store_reader_close(follow->files[index].reader);
    free(follow->files[index].path);
    arrdel(follow->files, index);
}

/* A recorder may drop a window at any moment, which is no failure. */
static bool open_file(struct follow *follow, const char *path, int64_t modified_ns,
                      struct error *error)
{
    for (size_t i = 0; i < arrlenu(follow->files); i++) {
        if (strcmp(follow->files[i].path, path) == 0) {
            follow->files[i].modified_ns = modified_ns;
            return true;
        }
    }
    struct store_reader *reader = store_reader_open(path, error);
    if (reader)
        arrput(follow->files, ((struct followed){xstrdup(path), reader, modified_ns}));
    return reader || (path != follow->path && access(path, F_OK) != 0);
}

/* Only the windows written to within the span can have events in it. */
static bool follow_folder(struct follow *follow, struct error *error)
{
    char **paths = NULL;
    bool opened = folder_list(follow->path, &paths, error);
    int64_t *times_ns;
    int64_t oldest_ns = folder_times(paths, &times_ns) - follow->span_ns - FOLDER_LATE_WRITES_NS;
    for (size_t i = 0; opened && i < arrlenu(paths); i++)
        if (times_ns[i] >= oldest_ns)
            opened = open_file(follow, paths[i], times_ns[i], error);
    for (size_t i = arrlenu(follow->files); i--;)
        if (follow->files[i].modified_ns < oldest_ns &&
            store_reader_finished(follow->files[i].reader))
            close_file(follow, i);
    free(times_ns);
    folder_free_paths(paths);
    return opened;
}

static size_t table_size(const struct profile *profile)
{
    return arrlenu(profile->strings) + arrlenu(profile->frames) + arrlenu(profile->stacks) +
           arrlenu(profile->labels) + arrlenu(profile->threads) + arrlenu(profile->processes);
}

static bool read_files(struct follow *follow, struct error *error)
{
    follow->is_live = false;
    for (size_t i = 0; i < arrlenu(follow->files); i++) {
        struct store_reader *reader = follow->files[i].reader;
        store_reader_keep_last(reader, follow->span_ns);
        if (!store_reader_update(reader, follow->profile, error))
            return false;
        follow->is_live |= !store_reader_finished(reader);
    }
    return true;
}

static void drop_old_events(struct follow *follow)
{
    struct profile *profile = follow->profile;
    follow->end_ns = follow->is_live ? (int64_t)time_now_ns(CLOCK_REALTIME) : 0;
    for (size_t i = 0; i < arrlenu(profile->events); i++)
        if (profile->events[i].time_ns > follow->end_ns)
            follow->end_ns = profile->events[i].time_ns;
    size_t kept = 0;
    for (size_t i = 0; i < arrlenu(profile->events); i++)
        if (profile->events[i].time_ns > follow->end_ns - follow->span_ns)
            profile->events[kept++] = profile->events[i];
    arrsetlen(profile->events, kept);
    arrfree(profile->named);
}

bool follow_update(struct follow *follow, struct error *error)
{
    struct stat status;
    bool is_folder = stat(follow->path, &status) == 0 && S_ISDIR(status.st_mode);
    if (!(is_folder ? follow_folder(follow, error) : open_file(follow, follow->path, 0, error)))
        return false;
    /* Names that are no longer used pile up, until the tables have doubled. */
    bool rebuilds = table_size(follow->profile) > follow->rebuild_size;
    if (rebuilds)
        profile_clear(follow->profile);
    if (!read_files(follow, error))
        return false;
    if (rebuilds)
        follow->rebuild_size = 2 * table_size(follow->profile) + SMALL_TABLES;
    drop_old_events(follow);
    return true;
}

void follow_free(struct follow *follow)
{
    while (arrlen(follow->files))
        close_file(follow, arrlenu(follow->files) - 1);
    arrfree(follow->files);
    profile_free(follow->profile);
    free(follow->path);
}
