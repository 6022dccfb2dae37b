#include "capture/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/text.h"

#define PATH_BYTES 96
#define DELETED " (deleted)"

/* Numbered as in proc(5). */
enum {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_THREADS = 20,
};

bool procfs_read(char *text, size_t size, const char *path_format, ...)
{
    char path[PATH_BYTES];
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    if (fd >= 0)
        close(fd);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

/* The command's name, field 2, may hold spaces and brackets. */
static const char *stat_field(const char *stat, int number)
{
    const char *at = strrchr(stat, ')');
    for (int field = 2; at && field < number; field++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

bool procfs_is_alive(int pid)
{
    char stat[512];
    /* A process whose first thread has ended shows as a zombie while the others run. */
    return procfs_read(stat, sizeof stat, "/proc/%d/stat", pid) &&
           (*stat_field(stat, STAT_STATE) != 'Z' ||
            strtol(stat_field(stat, STAT_THREADS), NULL, 10) > 1);
}

int procfs_parent(int pid)
{
    char stat[512];
    procfs_read(stat, sizeof stat, "/proc/%d/stat", pid);
    return (int)strtol(stat_field(stat, STAT_PARENT), NULL, 10);
}

static int innermost_id(int pid, int tid)
{
    char status[4096];
    procfs_read(status, sizeof status, "/proc/%d/task/%d/status", pid, tid);
    char *at = strstr(status, "\nNSpid:");
    long id = 0;
    for (at = at ? strchr(at, '\t') : NULL; at && *at == '\t';)
        id = strtol(at, &at, 10);
    return (int)id;
}

int procfs_outer_tid(int pid, int inner_tid)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (!threads)
        return 0;
    int found = 0;
    for (const struct dirent *entry; !found && (entry = readdir(threads));) {
        int tid = (int)strtol(entry->d_name, NULL, 10);
        found = tid && innermost_id(pid, tid) == inner_tid ? tid : 0;
    }
    closedir(threads);
    return found;
}

bool procfs_shares_mounts(int pid)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "/proc/%d/ns/mnt", pid);
    struct stat theirs;
    struct stat ours;
    return stat(path, &theirs) != 0 || stat("/proc/self/ns/mnt", &ours) != 0 ||
           theirs.st_ino == ours.st_ino;
}

bool procfs_mapping(int pid, uint64_t address, const char *prefix, struct procfs_mapping *mapping)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    FILE *maps = fopen(path, "re");
    if (!maps)
        return false;
    char *line = NULL;
    size_t capacity;
    *mapping = (struct procfs_mapping){0};
    while (!mapping->path && (!address || mapping->end <= address) &&
           getline(&line, &capacity, maps) > 0) {
        char *at;
        mapping->start = strtoull(line, &at, 16);
        mapping->end = strtoull(at + 1, &at, 16);
        const char *name = strchr(at, '/');
        if (!name || !text_starts_with(name, prefix) ||
            (address && (address < mapping->start || address >= mapping->end)))
            continue;
        size_t length = strcspn(name, "\n");
        mapping->is_deleted = strstr(name, DELETED "\n") != NULL;
        mapping->path = xstrndup(name, length - (mapping->is_deleted ? strlen(DELETED) : 0));
    }
    free(line);
    fclose(maps);
    errno = 0;
    return mapping->path != NULL;
}
