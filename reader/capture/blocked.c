#include "capture/blocked.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "capture/procfs.h"
#include "signal/arch.h"

/* The call's number and six arguments, then sp and pc. Outside a call: -1, sp and pc. */
#define SYSCALL_FIELDS 9

static enum wait_kind kind_of_call(const uint64_t *fields)
{
    switch (fields[0]) {
    case SYS_futex:
    case SYS_flock:
    case SYS_semop:
    case SYS_semtimedop:
        return WAIT_LOCK;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
        return WAIT_SLEEP;
    case SYS_select:
    case SYS_pselect6:
        return (uint32_t)fields[1] ? WAIT_IO : WAIT_SLEEP;
    case SYS_poll:
    case SYS_ppoll:
        return fields[2] ? WAIT_IO : WAIT_SLEEP;
    default:
        return WAIT_IO;
    }
}

static bool parse_call(char *text, struct blocked *blocked)
{
    uint64_t fields[SYSCALL_FIELDS];
    size_t count = 0;
    for (char *end; count < SYSCALL_FIELDS; text = end, count++) {
        fields[count] = strtoull(text, &end, 0);
        if (end == text)
            break;
    }
    if (count < 3)
        return false;
    blocked->kind = kind_of_call(fields);
    blocked->lock = fields[0] == SYS_futex ? fields[1] : 0;
    blocked->registers.value[ARCH_SP] = fields[count - 2];
    blocked->registers.value[ARCH_PC] = fields[count - 1];
    blocked->registers.valid = 1U << ARCH_SP | 1U << ARCH_PC;
    return true;
}

/* The name of the kernel function that it sleeps in needs no right to trace. */
static enum wait_kind kind_of_channel(int pid, int tid)
{
    char name[64];
    procfs_read(name, sizeof name, "/proc/%d/task/%d/wchan", pid, tid);
    if (strstr(name, "futex"))
        return WAIT_LOCK;
    return strstr(name, "nanosleep") || strstr(name, "sig") || strstr(name, "pause") ? WAIT_SLEEP
                                                                                     : WAIT_IO;
}

bool blocked_read(int pid, int tid, struct blocked *blocked)
{
    char text[256];
    *blocked = (struct blocked){0};
    if (procfs_read(text, sizeof text, "/proc/%d/task/%d/syscall", pid, tid))
        return parse_call(text, blocked);
    blocked->kind = kind_of_channel(pid, tid);
    procfs_read(text, sizeof text, "/proc/%d/task/%d/stat", pid, tid);
    const char *state = strrchr(text, ')');
    return state && strpbrk(state, "SDTt") == state + strlen(") ");
}

uint64_t blocked_runs(int pid, int tid)
{
    char text[96];
    procfs_read(text, sizeof text, "/proc/%d/task/%d/schedstat", pid, tid);
    return strtoull(text, NULL, 10);
}
