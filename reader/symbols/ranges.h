/* Finds which of many address ranges holds an address. */
#ifndef PYSHIM_SYMBOLS_RANGES_H
#define PYSHIM_SYMBOLS_RANGES_H

#include <stdint.h>

struct range {
    uint64_t start, end;
    uint64_t reach; /* set by ranges_sort: the highest end so far */
    uint64_t value; /* the user's own */
};

/* Sorts an stb_ds array by start. Ranges that start together keep their order. */
void ranges_sort(struct range *ranges);

/* Of the sorted ranges that hold `address`, the last. NULL if none does. */
const struct range *ranges_find(const struct range *ranges, uint64_t address);

#endif
