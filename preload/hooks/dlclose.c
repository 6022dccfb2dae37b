/* Another object may be loaded where an unloaded one was, so its rules and names must go. */
#include "hooks/hook.h"
#include "signal/state.h"

HOOK_REAL(dlclose);

static int read_unloads(struct dl_phdr_info *info, size_t size, void *count)
{
    (void)size;
    *(unsigned long long *)count = info->dlpi_subs;
    return 1;
}

HOOK int dlclose(void *handle)
{
    unsigned long long before = 0;
    unsigned long long after = 0;
    dl_iterate_phdr(read_unloads, &before);
    int result = REAL(dlclose)(handle);
    dl_iterate_phdr(read_unloads, &after);
    if (after != before)
        atomic_fetch_add(&shim.modules.generation, 1);
    return result;
}
