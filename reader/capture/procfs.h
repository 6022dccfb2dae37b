/* What /proc says of another process. */
#ifndef PYSHIM_CAPTURE_PROCFS_H
#define PYSHIM_CAPTURE_PROCFS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Reads the start of a file as a string. False if it is empty or cannot be read. */
__attribute__((format(printf, 3, 4))) bool procfs_read(char *text, size_t size,
                                                       const char *path_format, ...);

/* False for a zombie too. */
bool procfs_is_alive(int pid);

/* 0 if it is not known. */
int procfs_parent(int pid);

/* Our number for the thread of `pid` that its own PID namespace calls `inner_tid`, or 0. */
int procfs_outer_tid(int pid, int inner_tid);

bool procfs_shares_mounts(int pid);

struct procfs_mapping {
    uint64_t start, end;
    char *path; /* to be freed */
    bool is_deleted;
};

/* The first mapping of a file whose path starts with `prefix`, and that holds `address` unless that
 * is 0. If there is none, errno is 0 or says why the list cannot be read. */
bool procfs_mapping(int pid, uint64_t address, const char *prefix, struct procfs_mapping *mapping);

#endif
