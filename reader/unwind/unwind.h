/* Finishes cold stacks with libunwind, and publishes rules so that the next ones are warm. */
#ifndef PYSHIM_UNWIND_UNWIND_H
#define PYSHIM_UNWIND_UNWIND_H

#include "pyshim/rules.h"
#include "pyshim/wire.h"
#include "symbols/binary.h"

/* The unwind tables of one file and the rules derived from them, for all processes that map it. */
struct unwind_tables;

/* Reads nothing until it is used. `binary` must outlive it. */
struct unwind_tables *unwind_tables_new(const struct binary *binary);
void unwind_tables_free(struct unwind_tables *tables);

/* The code of one process during one generation of its module list. */
struct unwind_space;

struct unwind_space *unwind_space_new(uint32_t generation);
void unwind_space_free(struct unwind_space *space);

/* `tables` is NULL for a module whose file could not be read. */
void unwind_space_add(struct unwind_space *space, uint64_t start, uint64_t end, uint64_t bias,
                      struct unwind_tables *tables);

/* Continues a cold walk from the last of `frames`, an stb_ds array that it appends to. `copy` is
 * the stack from RULES_RED_ZONE below that frame's sp upwards, and is empty, with `registers` NULL,
 * if the ring had no room for it. Returns whether the root was reached. Remembers the pages of code
 * that it met. */
bool unwind_finish(struct unwind_space *space, const struct wire_registers *registers,
                   const unsigned char *copy, size_t copy_size, struct wire_native_frame **frames);

/* The same where fp is not known. If a frame needs it, the few places that its prologue allows are
 * tried, and one is believed only if it leads to the root. */
bool unwind_finish_without_fp(struct unwind_space *space, const struct wire_registers *registers,
                              const unsigned char *copy, size_t copy_size,
                              struct wire_native_frame **frames);

/* Publishes rules for the pages met since the last call. Only a process's newest space is
 * published; the first time, that replaces what the table held. */
void unwind_publish(struct unwind_space *space, struct rule_table *table);

#endif
