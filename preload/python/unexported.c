#include "python/unexported.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "signal/python_symbol.h"
#include "signal/state.h"

/* Few other functions are as large, so most programs' names need not be read at all. */
#define EVAL_BYTES_MIN 2048

struct file {
    const char *bytes;
    size_t size;
};

static const void *part_of(struct file file, size_t offset, size_t size)
{
    return offset <= file.size && size <= file.size - offset ? file.bytes + offset : NULL;
}

static bool take_symbols(struct file file, const ElfW(Shdr) * table, const ElfW(Shdr) * strings)
{
    const ElfW(Sym) *symbols = part_of(file, table->sh_offset, table->sh_size);
    const char *names = part_of(file, strings->sh_offset, strings->sh_size);
    if (!symbols || !names || !strings->sh_size || names[strings->sh_size - 1])
        return false;
    const ElfW(Sym) *end = symbols + table->sh_size / sizeof *symbols;
    const ElfW(Sym) *eval = symbols;
    while (eval < end && (eval->st_size < EVAL_BYTES_MIN || eval->st_name >= strings->sh_size ||
                          strcmp(names + eval->st_name, PYTHON_EVAL_SYMBOL)))
        eval++;
    if (eval == end)
        return false;

    struct python_unexported *found = &python_unexported;
    found->names = names;
    for (const ElfW(Sym) *at = symbols; at < end && found->count < PYTHON_UNEXPORTED_MAX; at++) {
        const char *name = at->st_name < strings->sh_size ? names + at->st_name : "";
        if (at->st_shndx != SHN_UNDEF && !strncmp(name + (*name == '_'), "Py", 2))
            found->symbols[found->count++] = at;
    }
    return true;
}

static bool take_file(struct file file)
{
    const ElfW(Ehdr) *header = part_of(file, 0, sizeof *header);
    const ElfW(Shdr) *sections =
        header ? part_of(file, header->e_shoff, header->e_shnum * sizeof *sections) : NULL;
    for (size_t i = 0; sections && i < header->e_shnum; i++)
        if (sections[i].sh_type == SHT_SYMTAB && sections[i].sh_link < header->e_shnum)
            return take_symbols(file, &sections[i], &sections[sections[i].sh_link]);
    return false;
}

void unexported_find(void)
{
    if (python_symbol_find(shim.modules.loader->r_map, PYTHON_EVAL_SYMBOL).address)
        return;
    int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    struct stat status;
    size_t size = fstat(fd, &status) ? 0 : (size_t)status.st_size;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    /* What was found points into the mapping. */
    if (bytes != MAP_FAILED && !take_file((struct file){bytes, size}))
        munmap(bytes, size);
}
