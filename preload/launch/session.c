#include "launch/session.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "launch/clocks.h"
#include "launch/environment.h"
#include "launch/spawn.h"
#include "pyshim/wire.h"

static uint64_t text_hash(const char *text)
{
    uint64_t hash = 0;
    for (; text && *text; text++)
        hash = wire_mix(hash, (unsigned char)*text);
    return hash;
}

static uint64_t output_hash(void)
{
    return text_hash(secure_getenv("PYSHIM_OUTPUT"));
}

static uint64_t host_hash(void)
{
    struct utsname system;
    return uname(&system) == 0 ? text_hash(system.nodename) : 0;
}

static bool is_reachable(const struct session *session)
{
    int reader = session_connect(session);
    return reader >= 0 && close(reader) == 0;
}

bool session_find(struct session *session)
{
    char *at = secure_getenv(SESSION_VARIABLE);
    uint64_t fields[5];
    for (size_t i = 0; i < 5; i++) {
        if (!at || !*at)
            return false;
        fields[i] = strtoull(at + (i > 0), &at, 16);
    }
    *session = (struct session){fields[0], (int)fields[1], (unsigned)fields[2]};
    /* srun and its kin copy the environment to other machines. A name can also just change. */
    return fields[3] == output_hash() && (fields[4] == host_hash() || is_reachable(session));
}

void session_publish(const struct session *session)
{
    char text[80];
    snprintf(text, sizeof text, "%" PRIx64 ".%x.%x.%" PRIx64 ".%" PRIx64, session->name,
             session->root_pid, session->owner, output_hash(), host_hash());
    environment_set(SESSION_VARIABLE, text);
}

void session_label(const struct session *session, char *label)
{
    label = stpcpy(label, SESSION_LABEL_PREFIX);
    for (int shift = 60; shift >= 0; shift -= 4)
        *label++ = "0123456789abcdef"[session->name >> shift & 15];
    *label = '\0';
}

/* An abstract address leaves nothing behind, but has no permissions: each side checks its peer. */
static socklen_t address_of(const struct session *session, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    session_label(session, address->sun_path + 1);
    return offsetof(struct sockaddr_un, sun_path) + SESSION_LABEL_BYTES;
}

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

int session_connect(const struct session *session)
{
    struct sockaddr_un address;
    socklen_t length = address_of(session, &address);
    struct ucred reader;
    socklen_t size = sizeof reader;
    int fd = new_socket();
    if (fd < 0)
        return -1;
    /* In a user namespace the owner has another number: there it is this process's own. */
    errno = EACCES;
    if (connect(fd, (struct sockaddr *)&address, length) == 0 &&
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &reader, &size) == 0 &&
        (reader.uid == session->owner || reader.uid == geteuid()))
        return fd;
    close(fd);
    return -1;
}

static bool start_reader(const struct session *session, const char *reader, int output_fd,
                         struct launch_failure *failure)
{
    struct sockaddr_un address;
    socklen_t length = address_of(session, &address);
    int listener = new_socket();
    bool listens = listener >= 0 && bind(listener, (struct sockaddr *)&address, length) == 0 &&
                   listen(listener, INT_MAX) == 0;
    bool started = listens ? spawn_reader(reader, listener, output_fd, failure)
                           : launch_fail(failure, "cannot make the reader's socket: %m");
    if (listener >= 0)
        close(listener);
    return started;
}

bool session_start(struct session *session, const struct settings *settings, const char *reader,
                   const char *program, struct output *output, struct launch_failure *failure)
{
    int refusal = settings->clock == SETTINGS_CLOCK_PERF ? clocks_perf_refusal() : 0;
    if (refusal)
        return launch_fail(failure, "the perf clock is refused here: %s (use auto or timer)",
                           strerror(refusal));
    if (!output_create(output, settings, program, failure))
        return false;
    /* Halved by a hash: the name is public, and libc makes its stack guard of the same bytes. */
    uint64_t random[2];
    memcpy(random, (const void *)getauxval(AT_RANDOM), sizeof random);
    *session = (struct session){wire_mix(wire_hash(random, 2), getpid()) | 1, getpid(), geteuid()};
    bool started = start_reader(session, reader, output->fd, failure);
    close(output->fd);
    if (started)
        session_publish(session);
    else
        unlink(output->path);
    return started;
}
