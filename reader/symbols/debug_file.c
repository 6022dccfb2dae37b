/* libdwfl has such a search too, but whenever it finds nothing it loads the debuginfod client and
 * libcurl, which costs more than naming a whole short run. */
#include "symbols/debug_file.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <libdeflate.h>
#include <unistd.h>

#include "base/containers.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

struct search {
    const struct binary *binary;
    const char *link; /* the name in .gnu_debuglink, or NULL */
    GElf_Word link_crc;
    struct binary *found;
};

static bool has_crc(const struct binary *file, GElf_Word crc)
{
    size_t size = 0;
    Elf *elf = binary_elf(file);
    const char *bytes = elf_rawfile(elf, &size);
    bool matches = bytes && libdeflate_crc32(0, bytes, size) == crc;
    elf_end(elf);
    return matches;
}

static bool belongs(const struct search *search, const struct binary *file)
{
    const struct binary *binary = search->binary;
    if (file->device == binary->device && file->inode == binary->inode)
        return false;
    if (*binary->build_id)
        return strcmp(file->build_id, binary->build_id) == 0;
    return search->link && has_crc(file, search->link_crc);
}

/* Frees `path`. */
static void try_path(struct search *search, char *path)
{
    struct binary *file = search->found ? NULL : binary_open(path, path);
    if (file && belongs(search, file))
        search->found = file;
    else
        binary_close(file);
    free(path);
}

static void try_dir(struct search *search, const char *dir, const char *home)
{
    const char *id = search->binary->build_id;
    const char *name = lbasename(search->binary->path);
    if (*id)
        try_path(search, xasprintf("%s/.build-id/%.2s/%s.debug", dir, id, id + 2));
    if (search->link) {
        try_path(search, xasprintf("%s/%s%s", dir, home, search->link));
        try_path(search, xasprintf("%s/%s", dir, search->link));
    }
    try_path(search, xasprintf("%s/%s.debug", dir, name));
    try_path(search, xasprintf("%s/%s", dir, name));
}

static void try_debuginfod(struct search *search)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    const char *id = search->binary->build_id;
    void *library = urls && *urls && *id ? dlopen("libdebuginfod.so.1", RTLD_LAZY) : NULL;
    if (!library)
        return;
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    int (*find)(void *, const char *, int, char **) = dlsym(library, "debuginfod_find_debuginfo");
    void (*end)(void *) = dlsym(library, "debuginfod_end");
    void *client = begin();
    if (!client)
        return;
    char *path = NULL;
    int fd = find(client, id, 0, &path);
    if (fd >= 0) {
        try_path(search, path);
        close(fd);
    }
    end(client);
}

struct binary *debug_file_open(const struct binary *binary, const char *const *dirs)
{
    Elf *elf = binary_elf(binary);
    struct search search = {.binary = binary};
    search.link = elf ? dwelf_elf_gnu_debuglink(elf, &search.link_crc) : NULL;
    char *home = xstrndup(binary->path, (size_t)(lbasename(binary->path) - binary->path));
    for (; dirs && *dirs; dirs++)
        try_dir(&search, *dirs, home);
    if (search.link) {
        try_path(&search, xasprintf("%s%s", home, search.link));
        try_path(&search, xasprintf("%s.debug/%s", home, search.link));
    }
    try_dir(&search, SYSTEM_DEBUG_DIR, home);
    if (!search.found)
        try_debuginfod(&search);
    free(home);
    elf_end(elf);
    return search.found;
}

bool debug_file_try_places(const char *path, const char *const *dirs,
                           bool (*accept)(const char *path, void *argument), void *argument)
{
    bool found = accept(path, argument);
    for (; !found && dirs && *dirs; dirs++) {
        for (const char *end = path; !found && *end; end += strcspn(end, "/")) {
            end += strspn(end, "/");
            char *moved = concat(*dirs, "/", end, NULL);
            found = accept(moved, argument);
            free(moved);
        }
    }
    return found;
}

struct module_search {
    const struct module *module;
    const char *build_id;
    struct binary *found;
};

static bool try_module(const char *path, void *argument)
{
    struct module_search *search = argument;
    struct binary *binary =
        strcmp(path, BINARY_VDSO_PATH) == 0 ? binary_open_vdso() : binary_open(path, path);
    if (binary && (*search->build_id ? strcmp(binary->build_id, search->build_id) == 0
                                     : binary->size == search->module->size &&
                                           binary->mtime_ns == search->module->mtime_ns))
        search->found = binary;
    else
        binary_close(binary);
    return search->found;
}

struct binary *debug_file_open_module(const struct profile *profile, module_id id,
                                      const char *const *dirs)
{
    const struct module *module = &profile->modules[id];
    struct module_search search = {module, profile->strings[module->build_id], NULL};
    if (id && !(module->flags & MODULE_ANONYMOUS))
        debug_file_try_places(profile->strings[module->path], dirs, try_module, &search);
    return search.found;
}
