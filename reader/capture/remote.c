#include "capture/remote.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "pyshim/wire.h"

#define PAGES_KEPT 256
#define FETCHES_MAX 500000
#define READS_MAX 50000000

static struct {
    int fd;
    uint64_t reading;
    uint32_t fetches, reads;
    struct {
        uint64_t reading, number;
    } tags[PAGES_KEPT];
    unsigned char pages[PAGES_KEPT][PAGE_BYTES];
} remote;

void remote_begin(int memory_fd)
{
    remote.fd = memory_fd;
    remote.reading++;
    remote.fetches = remote.reads = 0;
}

static const unsigned char *page_at(uint64_t number)
{
    size_t index = (number ^ number / PAGES_KEPT) % PAGES_KEPT;
    if (!number || remote.reads == READS_MAX || remote.fetches == FETCHES_MAX)
        return NULL;
    remote.reads++;
    if (remote.tags[index].reading != remote.reading || remote.tags[index].number != number) {
        remote.fetches++;
        remote.tags[index].number = 0;
        if (pread(remote.fd, remote.pages[index], PAGE_BYTES, (off_t)(number * PAGE_BYTES)) !=
            PAGE_BYTES)
            return NULL;
        remote.tags[index].reading = remote.reading;
        remote.tags[index].number = number;
    }
    return remote.pages[index];
}

size_t remote_read(uint64_t address, void *to, size_t size)
{
    unsigned char *bytes = to;
    size_t done = 0;
    for (const unsigned char *page;
         done < size && (page = page_at((address + done) / PAGE_BYTES));) {
        size_t offset = (address + done) % PAGE_BYTES;
        size_t part = MIN(PAGE_BYTES - offset, size - done);
        memcpy(bytes + done, page + offset, part);
        done += part;
    }
    memset(bytes + done, 0, size - done);
    return done;
}

uintptr_t peek_word(uintptr_t base, ptrdiff_t offset)
{
    uintptr_t word;
    remote_read(base + offset, &word, sizeof word);
    return word;
}

int32_t peek_int(uintptr_t base, ptrdiff_t offset)
{
    int32_t number;
    remote_read(base + offset, &number, sizeof number);
    return number;
}

uint8_t peek_byte(uintptr_t base, ptrdiff_t offset)
{
    uint8_t byte;
    remote_read(base + offset, &byte, sizeof byte);
    return byte;
}
