#include "channel.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "signal/sample.h"
#include "wire_build.h"

/* From Linux 3.17, and in glibc's headers from 2.27. */
#ifndef SYS_memfd_create
#define SYS_memfd_create 319
#endif
#ifndef F_ADD_SEALS
#define MFD_CLOEXEC 1U
#define MFD_ALLOW_SEALING 2U
#define F_ADD_SEALS 1033
#define F_SEAL_SHRINK 2
#endif

/* With the first page of the first ring, from which roster.c maps the rings. */
#define MAPPED_BYTES (sizeof(struct shared) + PAGE_BYTES)

static struct shared_hello hello;

static void add_text(const char *text)
{
    size_t room = SHARED_TEXT_MAX - hello.text_size;
    if (!room)
        return;
    size_t length = strnlen(text, room - 1);
    memcpy(hello.text + hello.text_size, text, length);
    hello.text_size += (uint32_t)length + 1;
}

void channel_describe(char *const *arguments)
{
    char path[PATH_MAX];
    add_text(getcwd(path, sizeof path) ? path : "");
    ssize_t length = readlink("/proc/self/exe", path, sizeof path - 1);
    path[length > 0 ? length : 0] = '\0';
    add_text(path);
    for (; arguments && *arguments; arguments++)
        add_text(*arguments);
    hello.build = WIRE_BUILD;
    hello.rank = settings_rank();
}

/* A memfd counts against the limit on file size, and passing that raises SIGXFSZ. */
static size_t slots_allowed(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= shared_size(SHARED_SLOTS_MAX))
        return SHARED_SLOTS_MAX;
    return limit.rlim_cur < shared_size(0) ? 0 : (limit.rlim_cur - shared_size(0)) / RING_BYTES;
}

static bool greet(const struct session *session, int memory, struct shared *shared, bool is_paused)
{
    int reader = session_connect(session);
    if (reader < 0)
        return false;
    hello.pid = getpid();
    hello.parent_pid = getppid();
    hello.period_ns = shim.period_ns;
    hello.modules = (uintptr_t)&shim.modules;
    hello.wants_wall = shim.wants_wall;
    hello.time_ns = time_now_ns(CLOCK_MONOTONIC);
    hello.cpu_ns = time_now_ns(CLOCK_PROCESS_CPUTIME_ID);
    hello.is_paused = is_paused;
    shared_set_paused(shared, is_paused, hello.cpu_ns);
    struct iovec text = {&hello, offsetof(struct shared_hello, text) + hello.text_size};
    int fds[] = {memory,
                 (int)syscall(SYS_openat, AT_FDCWD, "/proc/self/mem", O_RDONLY | O_CLOEXEC)};
    size_t fds_size = fds[1] < 0 ? sizeof *fds : sizeof fds;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fds)] = {0};
    struct msghdr message = {.msg_iov = &text,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    *header = (struct cmsghdr){CMSG_LEN(fds_size), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(header), fds, fds_size);
    bool sent = syscall(SYS_sendmsg, reader, &message, MSG_NOSIGNAL) > 0;
    syscall(SYS_close, reader);
    if (fds[1] >= 0)
        syscall(SYS_close, fds[1]);
    return sent;
}

static struct shared *map(int memory, size_t slot_limit)
{
    /* Sealed, so that the reader cannot be made to fault on it. */
    if (ftruncate(memory, (off_t)shared_size(slot_limit)) != 0 ||
        fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK) != 0)
        return NULL;
    struct shared *shared = (struct shared *)syscall(SYS_mmap, NULL, MAPPED_BYTES,
                                                     PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    if (shared == MAP_FAILED)
        return NULL;
    madvise(shared, MAPPED_BYTES, MADV_DONTDUMP);
    return shared;
}

struct shared *channel_open(const struct session *session, bool is_paused, size_t *slot_limit)
{
    *slot_limit = slots_allowed();
    errno = EFBIG;
    char label[SESSION_LABEL_BYTES];
    session_label(session, label);
    int memory =
        *slot_limit ? (int)syscall(SYS_memfd_create, label, MFD_CLOEXEC | MFD_ALLOW_SEALING) : -1;
    if (memory < 0)
        return NULL;
    struct shared *shared = map(memory, *slot_limit);
    if (shared && !greet(session, memory, shared, is_paused)) {
        channel_close(shared);
        shared = NULL;
    }
    syscall(SYS_close, memory);
    return shared;
}

void channel_close(struct shared *shared)
{
    syscall(SYS_munmap, shared, MAPPED_BYTES);
}
