#include "symbols/binary.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers.h"
#include "pyshim/wire.h"

static uintptr_t page_bytes;

/* A mapped file that is truncated faults where its end used to be. Zeros take the place of the
 * lost page, so the reading code goes on, and binary_is_intact then rejects what it found. */
static void replace_lost_page(int number, siginfo_t *info, void *context)
{
    (void)context;
    char *page = (char *)info->si_addr - (uintptr_t)info->si_addr % page_bytes;
    if (info->si_code == BUS_ADRERR &&
        mmap(page, page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) != MAP_FAILED)
        return;
    signal(number, SIG_DFL);
    raise(number);
}

static void prepare_reading(void)
{
    elf_version(EV_CURRENT);
    page_bytes = getauxval(AT_PAGESZ);
    struct sigaction action = {.sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, NULL);
}

Elf *binary_elf(const struct binary *binary)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_reading);
    return elf_begin(binary->fd, ELF_C_READ_MMAP_PRIVATE, NULL);
}

char *binary_hex(const unsigned char *bytes, size_t size)
{
    char *text = xcalloc(2 * size + 1, 1);
    for (size_t i = 0; i < size; i++)
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
    return text;
}

int64_t binary_mtime_ns(const struct stat *status)
{
    return (int64_t)((uint64_t)status->st_mtim.tv_sec * 1000000000 + status->st_mtim.tv_nsec);
}

static bool read_identity(struct binary *binary, Elf *elf)
{
    size_t count = 0;
    const Elf64_Ehdr *file = elf64_getehdr(elf);
    if (!file || file->e_phoff % sizeof(uint64_t) || elf_getphdrnum(elf, &count) != 0)
        return false;
    const Elf64_Phdr *headers = elf64_getphdr(elf);
    if (count && !headers)
        return false;
    binary->headers_hash =
        wire_hash((const uint64_t *)headers, count * sizeof *headers / sizeof(uint64_t));
    const void *id = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    binary->build_id = binary_hex(id, size > 0 && size <= WIRE_BUILD_ID_MAX ? (size_t)size : 0);
    return true;
}

/* Takes over `fd`. */
static struct binary *binary_adopt(int fd, const char *path)
{
    struct binary *binary = xmalloc(sizeof *binary);
    *binary = (struct binary){.path = xstrdup(path), .fd = fd};
    struct stat status;
    Elf *elf = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? binary_elf(binary) : NULL;
    bool is_valid = elf && read_identity(binary, elf);
    elf_end(elf);
    if (!is_valid) {
        binary_close(binary);
        return NULL;
    }
    binary->device = status.st_dev;
    binary->inode = status.st_ino;
    binary->size = status.st_size;
    binary->mtime_ns = binary_mtime_ns(&status);
    return binary;
}

int binary_open_regular(const char *path, struct stat *status)
{
    /* Merely opening a device can have effects. */
    if (stat(path, status) != 0 || !S_ISREG(status->st_mode))
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

struct binary *binary_open(const char *open_path, const char *path)
{
    struct stat status;
    int fd = binary_open_regular(open_path, &status);
    return fd < 0 ? NULL : binary_adopt(fd, path);
}

struct binary *binary_open_vdso(void)
{
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)getauxval(AT_SYSINFO_EHDR);
    int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (fd < 0)
        return NULL;
    /* The kernel maps the whole file, which ends with its section headers. */
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    const struct timespec never[2] = {{0}, {0}};
    if (write(fd, header, size) != (ssize_t)size || futimens(fd, never) != 0) {
        close(fd);
        return NULL;
    }
    return binary_adopt(fd, BINARY_VDSO_PATH);
}

void binary_close(struct binary *binary)
{
    if (!binary)
        return;
    close(binary->fd);
    free(binary->path);
    free(binary->build_id);
    free(binary);
}

bool binary_is_intact(const struct binary *binary)
{
    struct stat status;
    return fstat(binary->fd, &status) == 0 && (uint64_t)status.st_size == binary->size &&
           binary_mtime_ns(&status) == binary->mtime_ns;
}

const unsigned char *binary_bytes_at(Elf *elf, uint64_t address, size_t *size)
{
    size_t file_size = 0;
    size_t count = 0;
    const unsigned char *file = (const unsigned char *)elf_rawfile(elf, &file_size);
    const Elf64_Phdr *headers = elf64_getphdr(elf);
    if (!file || !headers || elf_getphdrnum(elf, &count) != 0)
        return NULL;
    for (const Elf64_Phdr *header = headers; header < headers + count; header++) {
        uint64_t into = address - header->p_vaddr;
        if (header->p_type == PT_LOAD && into < header->p_filesz && header->p_offset <= file_size &&
            header->p_filesz <= file_size - header->p_offset) {
            *size = header->p_filesz - into;
            return file + header->p_offset + into;
        }
    }
    return NULL;
}
