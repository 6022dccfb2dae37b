/* The interpreter's side of memory: its own allocators, its teardown, and its current line. */
#ifndef PYSHIM_MEMORY_CPYTHON_H
#define PYSHIM_MEMORY_CPYTHON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct thread;

/* Whether a private mapping is one that the interpreter carves its objects from, which are counted
 * one by one instead. Its first such mapping is the moment to hook its allocators: it has chosen
 * them by then, and tracemalloc has not wrapped them yet. */
bool cpython_claims_mapping(size_t size, const void *caller);

/* Tells the reader when the interpreter's teardown begins, and when another takes its place. */
void cpython_watch(uint64_t now_ns);

/* A hash of the instructions in the thread's innermost Python frames. A wrong one costs accuracy,
 * but adds no bias. */
uint64_t cpython_place(struct thread *thread);

#endif
