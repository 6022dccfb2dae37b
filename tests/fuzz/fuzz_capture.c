/* Loads any bytes as a capture. Then loads them as the payload of a chunk, after a damaged one
 * and not, since checksums would keep the fuzzer out. What loads must be written back whole. */
#include "base/containers.h"
#include "store/format.h"
#include "store/writer.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static void require(bool condition)
{
    if (!condition)
        abort();
}

static struct profile *load(int fd)
{
    char path[32];
    struct error error;
    struct profile *profile = profile_new();
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    store_load(profile, path, &error);
    close(fd);
    return profile;
}

static void check(const uint8_t *bytes, size_t size)
{
    int fd = memfd_create("capture", 0);
    require(write(fd, bytes, size) == (ssize_t)size);
    struct profile *profile = load(fd);
    for (size_t id = 1; id < arrlenu(profile->stacks); id++)
        require(profile->stacks[id].parent < id &&
                profile->stacks[id].frame < arrlenu(profile->frames));

    struct error error;
    size_t count = arrlenu(profile->events);
    fd = memfd_create("copy", 0);
    struct store_writer *writer = store_writer_new(dup(fd));
    require(store_writer_flush(writer, profile, &error));
    require(store_writer_close(writer, true, &error));
    struct profile *copy = load(fd);
    require(copy->complete && arrlenu(copy->events) == count);
    profile_free(copy);
    profile_free(profile);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check(data, size);
    for (size_t damage = 0; damage <= 1; damage++) {
        struct file_header header = format_file_header(false);
        uint8_t *file = NULL;
        memcpy(arraddnptr(file, sizeof header), &header, sizeof header);
        memset(arraddnptr(file, damage), 0, damage);
        format_append_chunk(&file, (struct chunk_header){.kind = CHUNK_SECTIONS}, data, size);
        check(file, arrlenu(file));
        arrfree(file);
    }
    return 0;
}
