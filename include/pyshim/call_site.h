/* Tells a return address from other words on a stack, by the x86-64 code around it. Both sides
 * ask before they end a walk on a frame that no unwind table vouches for. */
#ifndef PYSHIM_CALL_SITE_H
#define PYSHIM_CALL_SITE_H

#include <stdbool.h>

#define CALL_SITE_BEFORE 7 /* the bytes that call_site_precedes may read */

/* The length of a `call` through a register or memory that starts at `code`, or 0. */
static inline int call_site_indirect_length(const unsigned char *code, int room)
{
    if (code[0] != 0xff || (code[1] & 0x38) != 0x10)
        return 0;
    int mode = code[1] >> 6;
    int base = code[1] & 7;
    if (mode == 3)
        return 2;
    int length = 2;
    if (base == 4 && room > 2)
        base = code[length++] & 7;
    if (mode == 1)
        return length + 1;
    return mode == 2 || base == 5 ? length + 4 : length;
}

static inline bool call_site_precedes(const unsigned char *address)
{
    for (int length = 2; length <= CALL_SITE_BEFORE; length++) {
        if (call_site_indirect_length(address - length, length) == length)
            return true;
        if (length == 5 && address[-length] == 0xe8)
            return true;
    }
    return false;
}

/* A signal handler returns to `mov $SYS_rt_sigreturn, %rax; syscall`, which no call precedes. */
static inline bool call_site_is_sigreturn(const unsigned char *address)
{
    static const unsigned char code[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    for (unsigned i = 0; i < sizeof code; i++)
        if (address[i] != code[i])
            return false;
    return true;
}

#endif
