/* Walks the native stack by the rules that the reader has published. */
#ifndef PYSHIM_SIGNAL_NATIVE_WALK_H
#define PYSHIM_SIGNAL_NATIVE_WALK_H

#include "pyshim/rules.h"
#include "pyshim/wire.h"
#include "signal/native_trail.h"

/* A flag of the walk: it ended in generated code, or in a library since loaded in its place. */
#define NATIVE_LEFT_MODULES 1

#define NATIVE_SITES 2048

/* A call site that the thread has met. Its rule's `start` is the index of its last caller. */
struct native_site {
    uint64_t return_address;
    struct rule rule;
};

/* All zeros is a valid start. Sites are stored in the order met, so a stack's are close. */
struct native_state {
    struct wire_walk walk;
    uint32_t generation; /* of the sites */
    uint32_t sites_added;
    uint16_t site_by_hash[NATIVE_SITES];
    struct native_site sites[NATIVE_SITES];
    struct native_trail trail;
    struct wire_native_frame frames[WIRE_NATIVE_MAX];
};

/* Fills `walk`, and `frames` with those that it does not share with the last walk, from
 * `registers`, whose pc is exact. There is always one.
 * After a cold walk, `registers` are those of the last frame. Rules of another generation are
 * not used. It survives any stack and any table. */
void native_walk(struct native_state *state, const struct rule_table *rules, uint32_t generation,
                 struct wire_registers *registers);

#endif
