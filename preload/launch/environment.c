#include "launch/environment.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PRELOAD_SEPARATORS ": "

void environment_set(const char *variable, const char *value)
{
    ((__typeof__(setenv) *)dlsym(RTLD_NEXT, "setenv"))(variable, value, 1);
}

static void append_folder(const char *variable, const char *folder, int length)
{
    const char *old = secure_getenv(variable);
    char *value;
    if (asprintf(&value, "%s%s%.*s", old ? old : "", old && *old ? ":" : "", length, folder) < 0)
        return;
    environment_set(variable, value);
    free(value);
}

void environment_preload(const char *path)
{
    const char *name = basename(path);
    /* The loader splits LD_PRELOAD at spaces, but not its search path. */
    if (strchr(path, ' ')) {
        append_folder("LD_LIBRARY_PATH", path, (int)(name - path - 1));
        path = name;
    }
    const char *old = secure_getenv("LD_PRELOAD");
    char *entries = strdup(old ? old : "");
    char *value = NULL;
    size_t size;
    FILE *list = entries ? open_memstream(&value, &size) : NULL;
    if (list) {
        bool listed = false;
        char *rest = entries;
        for (const char *entry; (entry = strtok_r(rest, PRELOAD_SEPARATORS, &rest));) {
            bool is_shim = strcmp(basename(entry), name) == 0;
            fprintf(list, ":%s", is_shim ? path : entry);
            listed |= is_shim;
        }
        if (!listed)
            fprintf(list, ":%s", path);
        if (fclose(list) == 0)
            environment_set("LD_PRELOAD", value + 1);
    }
    free(value);
    free(entries);
}

bool environment_is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

bool environment_find(const char *folders, const char *name, bool tries_here, char *path)
{
    for (const char *at = folders, *end; at; at = *end ? end + 1 : NULL) {
        end = strchrnul(at, ':');
        if ((end > at || tries_here) &&
            snprintf(path, PATH_MAX, "%.*s%s%s", (int)(end - at), at, end > at ? "/" : "", name) <
                PATH_MAX &&
            environment_is_program(path))
            return true;
    }
    return false;
}
