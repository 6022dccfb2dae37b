/* All that the reader's unwinding knows of the processor. */
#ifndef PYSHIM_UNWIND_ARCH_H
#define PYSHIM_UNWIND_ARCH_H

#include <elfutils/libdw.h>
#include <libunwind.h>

#include "pyshim/rules.h"
#include "pyshim/wire.h"

#define UNWIND_ARCH_FP UNW_X86_64_RBP

/* The rule that says what `frame` does at `address`. It holds up to `*end`, which may be lowered.
 */
struct rule unwind_arch_rule(Dwarf_Frame *frame, uint64_t address, uint64_t *end);

/* Replaces a frame's registers by its caller's, after `cursor` has stepped from one to the other.
 */
void unwind_arch_read_caller(unw_cursor_t *cursor, bool was_signal,
                             struct wire_registers *registers);

#endif
