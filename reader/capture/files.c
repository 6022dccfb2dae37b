#include "capture/files.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/containers.h"
#include "base/text.h"
#include "capture/procfs.h"
#include "pyshim/time.h"

static bool is_vdso(const struct wire_module *module)
{
    return text_starts_with(module->path, "linux-vdso.");
}

static char *absolute_name(const struct peer *peer, const struct wire_module *module)
{
    const char *folder = peer->hello.text;
    if (module->is_program)
        return xstrdup(strchr(folder, '\0') + 1);
    if (is_vdso(module))
        return xstrdup(BINARY_VDSO_PATH);
    return module->path[0] == '/' ? xstrdup(module->path) : concat(folder, "/", module->path, NULL);
}

static bool adopt(struct file *file, struct binary *binary)
{
    if (binary && binary->headers_hash == file->headers_hash &&
        strcmp(binary->build_id, file->build_id) == 0) {
        file->binary = binary;
        file->tables = unwind_tables_new(binary);
        file->symbols = native_symbols_new(binary);
    } else if (binary) {
        binary_close(binary);
    }
    return file->binary != NULL;
}

/* Here, or else as the process sees it from another root. */
static bool try_path(struct file *file, int pid, const char *path)
{
    char resolved[PATH_MAX];
    if (realpath(path, resolved) && adopt(file, binary_open(resolved, resolved)))
        return true;
    char *inside = xasprintf("/proc/%d/root%s", pid, path);
    adopt(file, binary_open(inside, path));
    free(inside);
    return file->binary != NULL;
}

/* Only root may open a deleted library this way; anyone may open a deleted executable. */
static void try_mapping(struct file *file, int pid, const struct wire_module *module,
                        const struct procfs_mapping *mapping)
{
    char *link = module->is_program ? xasprintf("/proc/%d/exe", pid)
                                    : xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
                                                mapping->start, mapping->end);
    adopt(file, binary_open(link, mapping->path));
    free(link);
}

/* The name alone will do only if nothing has been put there since the process started. */
static bool try_old_file(struct file *file, const struct peer *peer)
{
    uint64_t age_ns = time_now_ns(CLOCK_MONOTONIC) - peer->hello.time_ns;
    struct stat status;
    return stat(file->loaded_as, &status) == 0 &&
           time_ns(status.st_ctim) + age_ns < time_now_ns(CLOCK_REALTIME_COARSE) &&
           try_path(file, peer->pid, file->loaded_as);
}

/* A build id proves that a file is the one, and so does an old file at an absolute name. Otherwise
 * the kernel is asked, which is slow, whether the name still leads to what was mapped. */
static void search(struct file *file, const struct peer *peer, const struct wire_module *module)
{
    int pid = peer->pid;
    struct procfs_mapping mapping;
    if (is_vdso(module)) {
        adopt(file, binary_open_vdso());
    } else if (*file->build_id ? try_path(file, pid, file->loaded_as)
                               : module->path[0] == '/' && try_old_file(file, peer)) {
        return;
    } else if (procfs_mapping(pid, module->start, "/", &mapping)) {
        if (mapping.is_deleted || !try_path(file, pid, mapping.path))
            try_mapping(file, pid, module, &mapping);
        free(mapping.path);
    }
    /* It may have been unloaded since. */
    if (!file->binary && !*file->build_id)
        try_old_file(file, peer);
}

static bool is_unchanged(const struct binary *binary)
{
    struct stat status;
    return stat(binary->path, &status) == 0 && status.st_ino == binary->inode &&
           (int64_t)time_ns(status.st_mtim) == binary->mtime_ns;
}

static bool is_same(const struct file *known, const struct file *wanted)
{
    return known->headers_hash == wanted->headers_hash && known->binary &&
           strcmp(known->build_id, wanted->build_id) == 0 &&
           strcmp(known->loaded_as, wanted->loaded_as) == 0 && binary_is_intact(known->binary) &&
           (*known->build_id || is_unchanged(known->binary));
}

static void file_free(struct file *file)
{
    if (file->binary) {
        native_symbols_free(file->symbols);
        unwind_tables_free(file->tables);
        binary_close(file->binary);
    }
    free(file->loaded_as);
    free(file->build_id);
    free(file);
}

struct file *files_find(struct files *files, const struct peer *peer,
                        const struct wire_module *module)
{
    struct file *file = xmalloc(sizeof *file);
    *file = (struct file){
        .loaded_as = absolute_name(peer, module),
        .build_id = binary_hex(module->build_id, module->build_id_size),
        .headers_hash = module->headers_hash,
        .users = 1,
    };
    for (size_t i = 0; i < arrlenu(files->all); i++) {
        if (is_same(files->all[i], file)) {
            file_free(file);
            files->all[i]->users++;
            return files->all[i];
        }
    }
    search(file, peer, module);
    arrput(files->all, file);
    return file;
}

size_t files_unused(const struct files *files)
{
    size_t count = 0;
    for (size_t i = 0; i < arrlenu(files->all); i++)
        count += files->all[i]->users == 0;
    return count;
}

void files_sweep(struct files *files)
{
    for (size_t i = arrlenu(files->all); i-- > 0;) {
        if (files->all[i]->users == 0) {
            file_free(files->all[i]);
            arrdelswap(files->all, i);
        }
    }
    if (arrlenu(files->all) == 0)
        arrfree(files->all);
}
