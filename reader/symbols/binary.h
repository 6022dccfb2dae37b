/* An ELF file that a profiled process had mapped. */
#ifndef PYSHIM_SYMBOLS_BINARY_H
#define PYSHIM_SYMBOLS_BINARY_H

#include <libelf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

/* Its fields never change, so any thread may read them. */
struct binary {
    char *path;     /* as the process knew it, with links resolved */
    char *build_id; /* in hex; "" without one */
    int fd;
    uint64_t device, inode, size;
    int64_t mtime_ns;
    uint64_t headers_hash; /* wire_hash of its program headers */
};

/* Opens the regular ELF file at `open_path`, and never blocks on anything else. NULL on failure. */
struct binary *binary_open(const char *open_path, const char *path);

#define BINARY_VDSO_PATH "[vdso]"

/* The vDSO, which is the same in every process of this kernel. */
struct binary *binary_open_vdso(void);

void binary_close(struct binary *binary);

/* A handle for one thread's use, to be ended with elf_end. NULL on failure. */
Elf *binary_elf(const struct binary *binary);

/* False once the file has been written to: nothing read from it can then be trusted. */
bool binary_is_intact(const struct binary *binary);

/* The file's bytes at an ELF address; `*size` is how many follow. NULL outside every segment. */
const unsigned char *binary_bytes_at(Elf *elf, uint64_t address, size_t *size);

/* A descriptor for reading `path` if it is a regular file, else -1. It never blocks. */
int binary_open_regular(const char *path, struct stat *status);

int64_t binary_mtime_ns(const struct stat *status);

/* `size` bytes in lower-case hex, to be freed. */
char *binary_hex(const unsigned char *bytes, size_t size);

#endif
