/* Walks the native stack by the rules that the reader has published. */
#ifndef PYSHIM_SIGNAL_NATIVE_WALK_H
#define PYSHIM_SIGNAL_NATIVE_WALK_H

#include "pyshim/rules.h"
#include "pyshim/wire.h"

struct native_state {
    struct wire_walk walk;
    struct wire_native_frame frames[WIRE_NATIVE_MAX];
};

/* Fills `walk` and `frames` from `registers`, whose pc is exact. There is always one frame.
 * After a cold walk, `registers` are those of the last frame. Rules of another generation are
 * not used. It survives any stack and any table. */
void native_walk(struct native_state *state, const struct rule_table *rules, uint32_t generation,
                 struct wire_registers *registers);

#endif
