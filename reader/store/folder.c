#include "store/folder.h"

#include <dirent.h>
#include <sys/stat.h>

#include "base/containers.h"
#include "base/moment.h"

#define CAPTURE_SUFFIX ".pyshim"

static int has_capture_name(const struct dirent *entry)
{
    const char *suffix = strrchr(entry->d_name, '.');
    return suffix && suffix != entry->d_name && strcmp(suffix, CAPTURE_SUFFIX) == 0;
}

bool folder_list(const char *folder, char ***paths, struct error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, has_capture_name, versionsort);
    if (count < 0)
        return error_set(error, "cannot read the folder %s: %m", folder);
    bool here = strcmp(folder, ".") == 0;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        arrput(*paths, here ? xstrdup(name) : concat(folder, "/", name, NULL));
        free(entries[i]);
    }
    free(entries);
    return count > 0 || error_set(error,
                                  "there is no *" CAPTURE_SUFFIX " file in %s; name a capture, or "
                                  "make one with `pyshim record -- python3 app.py`",
                                  here ? "this folder" : folder);
}

void folder_free_paths(char **paths)
{
    for (size_t i = 0; i < arrlenu(paths); i++)
        free(paths[i]);
    arrfree(paths);
}

static int64_t modified_ns(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || status.st_mtim.tv_sec < 0)
        return 0;
    int64_t seconds = status.st_mtim.tv_sec < UINT32_MAX ? status.st_mtim.tv_sec : UINT32_MAX;
    return seconds * NS_PER_S + status.st_mtim.tv_nsec;
}

int64_t folder_times(char *const *paths, int64_t **times_ns)
{
    int64_t latest_ns = 0;
    *times_ns = xcalloc(arrlenu(paths), sizeof **times_ns);
    for (size_t i = 0; i < arrlenu(paths); i++) {
        (*times_ns)[i] = modified_ns(paths[i]);
        latest_ns = (*times_ns)[i] > latest_ns ? (*times_ns)[i] : latest_ns;
    }
    return latest_ns;
}
