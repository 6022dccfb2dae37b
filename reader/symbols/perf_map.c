#include "symbols/perf_map.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers.h"
#include "symbols/demangle.h"
#include "symbols/ranges.h"

#define LINE_MAX_BYTES 4096
#define FILE_MAX_BYTES (INT64_C(1) << 30)
#define UNSORTED_MAX 1024
/* File times come from a clock that lags by up to a tick. */
#define CLOCK_SLACK_NS 20000000

struct perf_map {
    char *path;
    uid_t owner;
    int64_t start_ns;
    FILE *file;
    off_t read_to;
    /* Each value is where the entry's line starts: names stay in the file until they are wanted. */
    struct range *sorted;
    struct range *recent;
};

struct perf_map *perf_map_new(const char *path, uid_t owner, int64_t start_ns)
{
    struct perf_map *map = xmalloc(sizeof *map);
    *map = (struct perf_map){.path = xstrdup(path), .owner = owner, .start_ns = start_ns};
    return map;
}

void perf_map_free(struct perf_map *map)
{
    if (!map)
        return;
    if (map->file)
        fclose(map->file);
    arrfree(map->sorted);
    arrfree(map->recent);
    free(map->path);
    free(map);
}

static bool open_file(struct perf_map *map)
{
    int fd = open(map->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
        (status.st_uid == map->owner || status.st_uid == 0) &&
        binary_mtime_ns(&status) >= map->start_ns - CLOCK_SLACK_NS)
        map->file = fdopen(fd, "r");
    if (fd >= 0 && !map->file)
        close(fd);
    return map->file;
}

/* A line is "START SIZE NAME", with the numbers in hex. Returns the name, or NULL. */
static const char *parse_line(char *line, struct range *range)
{
    char *size = NULL;
    char *name = NULL;
    line[strcspn(line, "\r\n")] = '\0';
    range->start = strtoull(line, &size, 16);
    range->end = range->start + strtoull(size, &name, 16);
    return size > line && name > size && name[0] == ' ' && name[1] ? name + 1 : NULL;
}

static void read_new_lines(struct perf_map *map)
{
    char line[LINE_MAX_BYTES];
    if (fseeko(map->file, map->read_to, SEEK_SET) != 0)
        return;
    while (map->read_to < FILE_MAX_BYTES && fgets(line, sizeof line, map->file)) {
        /* The writer may be in the middle of the last line. */
        if (feof(map->file))
            break;
        struct range range = {.value = (uint64_t)map->read_to};
        if (parse_line(line, &range))
            arrput(map->recent, range);
        map->read_to = ftello(map->file);
    }
    if (arrlenu(map->recent) > UNSORTED_MAX) {
        size_t count = arrlenu(map->recent);
        memcpy(arraddnptr(map->sorted, count), map->recent, count * sizeof *map->recent);
        arrfree(map->recent);
        ranges_sort(map->sorted);
    }
}

static const struct range *find_newest(const struct perf_map *map, uint64_t address)
{
    for (size_t i = arrlenu(map->recent); i--;)
        if (map->recent[i].start <= address && address < map->recent[i].end)
            return &map->recent[i];
    const struct range *newest = ranges_find(map->sorted, address);
    for (size_t i = newest ? (size_t)(newest - map->sorted) : 0;
         i-- && map->sorted[i].reach > address;)
        if (address < map->sorted[i].end && map->sorted[i].value > newest->value)
            newest = &map->sorted[i];
    return newest;
}

struct native_name *perf_map_find(struct perf_map *map, uint64_t address)
{
    if (!map->file && !open_file(map))
        return NULL;
    read_new_lines(map);
    const struct range *entry = find_newest(map, address);
    char line[LINE_MAX_BYTES];
    if (!entry || fseeko(map->file, (off_t)entry->value, SEEK_SET) != 0 ||
        !fgets(line, sizeof line, map->file))
        return NULL;
    /* The file may have been rewritten since the entry was read. */
    struct range again;
    const char *name = parse_line(line, &again);
    if (!name || again.start != entry->start || again.end != entry->end)
        return NULL;
    struct native_name *names = NULL;
    arrput(names, (struct native_name){.function = demangle_is_mangled(name) ? demangle_symbol(name)
                                                                             : xstrdup(name)});
    return names;
}
