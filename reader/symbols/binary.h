/* An ELF file that a profiled process had mapped. */
#ifndef PYSHIM_SYMBOLS_BINARY_H
#define PYSHIM_SYMBOLS_BINARY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

/* The vDSO, which is the same in every process of this kernel. */
struct binary *binary_open_vdso(void);

void binary_close(struct binary *binary);

#endif
