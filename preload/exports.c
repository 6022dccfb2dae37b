#include "exports.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include "bindings.h"
#include "signal/state.h"

extern const ElfW(Ehdr) __ehdr_start
    __attribute__((visibility("hidden"))); /* NOLINT: the linker's */

/* The symbol table is in the first segment. Where an old linker has put code there too, it is left
 * alone: a security policy may not let a page that was written to be run again. */
static size_t read_only_size(void)
{
    const ElfW(Phdr) *header =
        (const ElfW(Phdr) *)((const char *)&__ehdr_start + __ehdr_start.e_phoff);
    while (header->p_type != PT_LOAD)
        header++;
    return header->p_flags == PF_R ? header->p_memsz : 0;
}

struct withdrawal {
    const void *const *hooks, *const *reals;
    size_t count;
};

/* The shim's own list of hooks is spared, since -Bsymbolic leaves it no bindings. */
static uintptr_t pass_by(struct binding binding, const void *argument)
{
    const struct withdrawal *withdrawal = argument;
    uintptr_t value = *binding.word;
    bool is_ours = value >= (uintptr_t)&__ehdr_start && value < (uintptr_t)&shim; /* data is last */
    for (size_t i = 0; is_ours && i < withdrawal->count; i++)
        if (value == (uintptr_t)withdrawal->hooks[i])
            return (uintptr_t)withdrawal->reals[i];
    return value;
}

void exports_withdraw(const void *const *functions, const void *const *reals, size_t count)
{
    bindings_change(pass_by, &(struct withdrawal){functions, reals, count});
    char *start = (char *)&__ehdr_start;
    size_t size = read_only_size();
    if (!size || mprotect(start, size, PROT_READ | PROT_WRITE) != 0)
        return;
    for (size_t i = 0; i < count; i++) {
        Dl_info info;
        ElfW(Sym) *symbol = NULL;
        /* The empty name matches no look-up, and one store is safe beside one in progress. */
        if (dladdr1(functions[i], &info, (void **)&symbol, RTLD_DL_SYMENT) &&
            (uintptr_t)symbol - (uintptr_t)start < size)
            symbol->st_name = 0;
    }
    mprotect(start, size, PROT_READ);
}
