/* Unwind rules: derived and published by the reader, applied by the handler. */
#ifndef PYSHIM_RULES_H
#define PYSHIM_RULES_H

#include <stdatomic.h>
#include <stdint.h>

/* One for each process, in its shared memory. All zeros is an empty table. */
struct rule_table {
    _Atomic uint32_t generation; /* of the module list that the rules describe */
};

#endif
