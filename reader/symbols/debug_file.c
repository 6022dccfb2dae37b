/* libdwfl has such a search too, but whenever it finds nothing it loads the debuginfod client and
 * libcurl, which costs more than naming a whole short run. */
#include "symbols/debug_file.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <unistd.h>
#include <zlib.h>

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
    bool matches = bytes && crc32_z(0, (const Bytef *)bytes, size) == crc;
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

/* Closes `binary` unless it is the module's file. */
static struct binary *keep_if_same(struct binary *binary, const struct profile *profile,
                                   const struct module *module)
{
    if (binary &&
        (module->build_id ? strcmp(binary->build_id, profile->strings[module->build_id]) == 0
                          : binary->size == module->size && binary->mtime_ns == module->mtime_ns))
        return binary;
    binary_close(binary);
    return NULL;
}

struct binary *debug_file_open_module(const struct profile *profile, module_id id,
                                      const char *const *dirs)
{
    const struct module *module = &profile->modules[id];
    const char *path = profile->strings[module->path];
    if (!id || module->flags & MODULE_ANONYMOUS)
        return NULL;
    struct binary *binary =
        strcmp(path, BINARY_VDSO_PATH) == 0 ? binary_open_vdso() : binary_open(path, path);
    binary = keep_if_same(binary, profile, module);
    for (; !binary && dirs && *dirs; dirs++) {
        for (const char *tail = path; !binary && tail; tail = strchr(tail + 1, '/')) {
            char *moved = xasprintf("%s/%s", *dirs, tail);
            binary = keep_if_same(binary_open(moved, moved), profile, module);
            free(moved);
            if (!*tail)
                break;
        }
    }
    return binary;
}
