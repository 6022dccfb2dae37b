/* The machine code of a module's functions, as Intel assembly with source lines. */
#ifndef PYSHIM_SYMBOLS_DISASSEMBLY_H
#define PYSHIM_SYMBOLS_DISASSEMBLY_H

#include "base/error.h"
#include "symbols/native.h"

/* A frame belongs to the instruction that holds its offset: a caller's is inside its call. */
struct instruction {
    uint64_t offset;
    uint32_t size;
    char *text;                /* "call 0x1040 <memcpy>" */
    struct native_name *names; /* as native_symbols_find gives them; may be NULL */
};

struct disassembler;

/* Fails, and says what to do, if Zydis is missing or the module's file is gone or has changed.
 * `debug_dirs` is a NULL-ended list that outlives the result, or NULL. */
struct disassembler *disassembler_open(const struct profile *profile, module_id module,
                                       const char *const *debug_dirs, struct error *error);
void disassembler_close(struct disassembler *disassembler);

/* The instructions of the stretch of code that holds `offset`, as an stb_ds array in order: a whole
 * function, or one of its pieces if the compiler has split it. NULL if its bounds are unknown. */
struct instruction *disassembler_list(struct disassembler *disassembler, uint64_t offset);
void instructions_free(struct instruction *instructions);

#endif
