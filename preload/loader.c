#include "loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launch/environment.h"
#include "signal/state.h"

/* glibc's link_map is larger than this, and has had the fields within it in every version. */
#define LINK_MAP_SEARCHED 1024

static int inspect_program(struct dl_phdr_info *program, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    /* A program that names _r_debug has a stale copy of it. DT_DEBUG points to the live one. */
    const struct r_debug *loader = &_r_debug;
    for (const ElfW(Dyn) *entry = loader->r_map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_DEBUG && entry->d_un.d_ptr)
            loader = (const struct r_debug *)entry->d_un.d_ptr;
    shim.modules.loader = loader;

    for (size_t offset = sizeof(struct link_map); offset < LINK_MAP_SEARCHED;
         offset += sizeof(void *)) {
        const struct modules_headers *headers =
            (const void *)((const char *)loader->r_map + offset);
        if (headers->first == program->dlpi_phdr && headers->count == program->dlpi_phnum) {
            shim.modules.headers_offset = offset;
            break;
        }
    }
    return 1;
}

bool loader_inspect(void)
{
    dl_iterate_phdr(inspect_program, NULL);
    shim.modules.generation = 1; /* an empty rule table has 0 */
    return shim.modules.headers_offset != 0;
}

static const char *own_path(void)
{
    Dl_info self;
    return dladdr(&shim, &self) ? self.dli_fname : "";
}

static bool is_reader(char *reader, const char *folder, size_t length, const char *rest)
{
    return snprintf(reader, PATH_MAX, "%.*s/%spyshim", (int)length, folder, rest) < PATH_MAX &&
           environment_is_program(reader);
}

bool loader_find_reader(char *reader, struct launch_failure *failure)
{
    char path[PATH_MAX];
    if (realpath(own_path(), path)) {
        size_t length = (size_t)(strrchr(path, '/') - path);
        if (is_reader(reader, path, length, "") || is_reader(reader, path, length, "../bin/"))
            return true;
    }
    return environment_find(secure_getenv("PATH"), "pyshim", false, reader) ||
           launch_fail(failure, "the reader, pyshim, is not beside %s, in ../bin or on PATH",
                       own_path());
}

void loader_anchor_preload(void)
{
    const char *path = own_path();
    char folder[PATH_MAX];
    char absolute[2 * PATH_MAX];
    if (*path == '/' || !secure_getenv("LD_PRELOAD") || !getcwd(folder, sizeof folder) ||
        strchr(folder, ':'))
        return;
    snprintf(absolute, sizeof absolute, "%s/%s", folder, path);
    environment_preload(absolute);
}
