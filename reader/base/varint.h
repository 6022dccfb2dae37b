/* Unsigned LEB128 numbers. */
#ifndef PYSHIM_BASE_VARINT_H
#define PYSHIM_BASE_VARINT_H

#include <stdint.h>

#include "base/containers.h"

/* Appends to the stb_ds array `*bytes`. */
static inline void varint_append(uint8_t **bytes, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        arrput(*bytes, (uint8_t)(value | 0x80));
    arrput(*bytes, (uint8_t)value);
}

#endif
