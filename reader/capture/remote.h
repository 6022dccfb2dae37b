/* Reads a profiled process's memory through the descriptor that it greeted with, which works also
 * where ptrace is forbidden. Only the worker's thread may. */
#ifndef PYSHIM_CAPTURE_REMOTE_H
#define PYSHIM_CAPTURE_REMOTE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Forgets what was read before: within one reading each page is fetched once. A reading has a
 * budget, so whatever the memory holds, a loop that stops at a zero ends soon. */
void remote_begin(int memory_fd);

/* Returns how many bytes could be read. The rest of `to` is zeroed. */
size_t remote_read(uint64_t address, void *to, size_t size);

/* What the shim's python_*.h headers read with. */
#define PYTHON_PEEKS_ARE_REMOTE
uintptr_t peek_word(uintptr_t base, ptrdiff_t offset);
int32_t peek_int(uintptr_t base, ptrdiff_t offset);
uint8_t peek_byte(uintptr_t base, ptrdiff_t offset);

#endif
