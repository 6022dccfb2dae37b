/* Describes each code object to the reader once, and remembers that it has. */
#ifndef PYSHIM_SIGNAL_PYTHON_CODE_H
#define PYSHIM_SIGNAL_PYTHON_CODE_H

#include "signal/python_runtime.h"

/* What the ring has last defined a slot to be. */
struct python_slot {
    uintptr_t code;
    uint32_t deaths;     /* of code objects near that address, when it was defined */
    uint32_t sample;     /* the last that used it */
    uint32_t start, end; /* the instructions that it serves */
};

struct python_codes {
    uint32_t
        sample; /* advanced by the walk: a slot is never redefined within one that asks for it */
    uint32_t redefinitions;
    uintptr_t runners[2]; /* the code last defined of the functions that run an asyncio loop */
    /* A place in the hash table gets the next slot when it is first used, so that few pages are. */
    uint16_t used;
    uint16_t numbers[WIRE_CODE_SLOTS]; /* by place: an index of `slots`, whose first stays empty */
    struct python_slot slots[WIRE_CODE_SLOTS + 1];
};

enum {
    PYTHON_CODE_UNSOUND = -1, /* no code object, or the instruction is not one of its own */
    PYTHON_CODE_NO_ROOM = -2,
};

#define PYTHON_DEATH_COUNTERS 8192

/* How many code objects have died, by the hash of their address and in all. */
__attribute__((visibility("hidden"))) extern _Atomic uint32_t python_deaths[PYTHON_DEATH_COUNTERS];
__attribute__((visibility("hidden"))) extern _Atomic uint64_t python_all_deaths;

static inline uint32_t python_code_hash(uintptr_t code)
{
    return (uint32_t)(code * 0x9e3779b97f4a7c15U >> 40);
}

static inline uint32_t python_deaths_at(uintptr_t code)
{
    return atomic_load_explicit(&python_deaths[python_code_hash(code) % PYTHON_DEATH_COUNTERS],
                                memory_order_relaxed);
}

static inline bool python_slot_serves(const struct python_slot *slot, uintptr_t code,
                                      uint32_t instruction)
{
    return slot->code == code && instruction >= slot->start && instruction < slot->end;
}

/* python_code_slot, for when the first place that it looks does not settle it. */
int python_code_search(struct python_codes *codes, const struct python_runtime *runtime,
                       struct ring_writer *ring, uintptr_t code, uint32_t instruction);

/* The slot that stands for `code` at `instruction`, which is defined first if need be, or one of
 * the failures above. Needs the guard. */
static inline int python_code_slot(struct python_codes *codes, const struct python_runtime *runtime,
                                   struct ring_writer *ring, uintptr_t code, uint32_t instruction)
{
    int number = codes->numbers[python_code_hash(code) % WIRE_CODE_SLOTS];
    struct python_slot *slot = &codes->slots[number];
    if (__builtin_expect(!python_slot_serves(slot, code, instruction) ||
                             slot->deaths != python_deaths_at(code),
                         0))
        return python_code_search(codes, runtime, ring, code, instruction);
    slot->sample = codes->sample;
    return number - 1;
}

/* A new code object often gets the address of a dead one, and nothing cheap tells the two apart
 * on every version. So this makes the interpreter count their deaths, through their type's
 * tp_dealloc. It is the one word of the interpreter that the shim writes. */
void python_code_watch(const struct python_runtime *runtime);

#endif
