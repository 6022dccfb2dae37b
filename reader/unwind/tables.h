/* One file's .eh_frame, and the rules derived from it. Addresses are the file's own. */
#ifndef PYSHIM_UNWIND_TABLES_H
#define PYSHIM_UNWIND_TABLES_H

#include "symbols/frame_index.h"
#include "unwind/unwind.h"

/* NULL if the file has no usable tables. */
const struct frame_index *unwind_tables_index(struct unwind_tables *tables);

/* Reads from the file's segments. Returns false unless they hold all `size` bytes. */
bool unwind_tables_read(struct unwind_tables *tables, uint64_t address, void *bytes, size_t size);

/* The rows of a page, as an stb_ds array that `tables` owns. The first starts at 0. */
const struct rule *unwind_tables_rows(struct unwind_tables *tables, uint64_t page);

/* The rule at `address` if its page has been derived already; else RULE_MISSING. */
struct rule unwind_tables_known_rule(struct unwind_tables *tables, uint64_t address);

/* Whether the code at `address` declares that it has no caller. */
bool unwind_tables_is_root(struct unwind_tables *tables, uint64_t address);

/* The pages whose rows have been derived so far, for any process. */
size_t unwind_tables_page_count(const struct unwind_tables *tables);
uint64_t unwind_tables_page(const struct unwind_tables *tables, size_t index);

#endif
