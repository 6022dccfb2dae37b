/* Names for generated code, from the /tmp/perf-PID.map that a JIT compiler appends to. */
#ifndef PYSHIM_SYMBOLS_PERF_MAP_H
#define PYSHIM_SYMBOLS_PERF_MAP_H

#include <sys/types.h>

#include "symbols/native.h"

struct perf_map;

/* `path` need not exist yet. It is read only if it is a regular file that belongs to `owner` or
 * root and was written after `start_ns`, since the Unix epoch: process ids are reused. */
struct perf_map *perf_map_new(const char *path, uid_t owner, int64_t start_ns);
void perf_map_free(struct perf_map *map);

/* Reads what the file has gained, and answers as native_symbols_find does. The newest entry that
 * covers `address` wins. */
struct native_name *perf_map_find(struct perf_map *map, uint64_t address);

#endif
