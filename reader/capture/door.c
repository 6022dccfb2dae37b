#include "capture/door.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/containers.h"
#include "capture/procfs.h"
#include "wire_build.h"

#define GREETING_WAIT_NS (10 * TIME_SECOND)
#define ANCESTORS_MAX 64

struct visitor {
    int fd;
    struct ucred who;
    uint64_t deadline_ns;
};

static bool is_owner(const struct ucred *who)
{
    return who->uid == geteuid() || who->uid == 0;
}

/* The owner, or a part of the run that has since dropped its privileges. */
static bool is_welcome(const struct ucred *who, struct peer *const *peers)
{
    if (is_owner(who))
        return true;
    for (int pid = who->pid, i = 0; pid > 0 && i < ANCESTORS_MAX; pid = procfs_parent(pid), i++)
        for (size_t p = 0; p < arrlenu(peers); p++)
            if (peers[p]->pid == pid && !peers[p]->is_dead)
                return true;
    return false;
}

static bool accept_one(struct door *door, struct peer *const *peers)
{
    struct visitor visitor = {accept4(door->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK),
                              .deadline_ns = time_now_ns(CLOCK_MONOTONIC) + GREETING_WAIT_NS};
    door->is_full = visitor.fd < 0 && errno != EAGAIN;
    if (visitor.fd < 0)
        return false;
    socklen_t size = sizeof visitor.who;
    if (getsockopt(visitor.fd, SOL_SOCKET, SO_PEERCRED, &visitor.who, &size) != 0 ||
        !is_welcome(&visitor.who, peers)) {
        close(visitor.fd);
        return false; /* so that a stranger's flood cannot hold up the drain */
    }
    arrput(door->waiting, visitor);
    return true;
}

/* A greeting's descriptors, each -1 if it did not come. */
struct gifts {
    int shared, memory;
    bool were_dropped; /* by the kernel, since we have no descriptor left */
};

static struct gifts receive(int connection, void *message, size_t size)
{
    struct gifts gifts = {-1, -1, false};
    struct iovec bytes = {message, size};
    _Alignas(struct cmsghdr) char control[CMSG_LEN(2 * sizeof(int))];
    struct msghdr envelope = {.msg_iov = &bytes,
                              .msg_iovlen = 1,
                              .msg_control = control,
                              .msg_controllen = sizeof control};
    if (recvmsg(connection, &envelope, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
        return gifts;
    gifts.were_dropped = envelope.msg_flags & MSG_CTRUNC;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&envelope);
    if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len <= sizeof control)
        memcpy(&gifts, CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));
    return gifts;
}

static bool hear(const struct visitor *visitor, struct arrival *arrival)
{
    union {
        struct shared_hello hello;
        struct request request;
    } message;
    memset(&message, 0, sizeof message);
    struct gifts gifts = receive(visitor->fd, &message, sizeof message);
    arrival->peer = NULL;
    arrival->connection = -1;
    if (gifts.shared >= 0) {
        arrival->peer = peer_new(&message.hello, gifts.shared, visitor->who.pid, visitor->who.uid,
                                 &arrival->refusal);
        close(gifts.shared);
        if (arrival->peer)
            arrival->peer->memory_fd = peer_afford(gifts.memory);
        else if (gifts.memory >= 0)
            close(gifts.memory);
    } else if (gifts.were_dropped) {
        error_set(&arrival->refusal, "a process was not recorded, since the reader ran out of "
                                     "descriptors: raise `ulimit -Hn`");
    } else if (message.request.build == WIRE_BUILD && is_owner(&visitor->who)) {
        arrival->request = message.request;
        arrival->connection = visitor->fd;
        return true;
    }
    close(visitor->fd);
    return gifts.shared >= 0 || gifts.were_dropped;
}

bool door_next(struct door *door, struct peer *const *peers, struct arrival *arrival)
{
    for (size_t i = 0; i < arrlenu(door->waiting) || accept_one(door, peers);) {
        struct visitor visitor = door->waiting[i];
        if (poll(&(struct pollfd){visitor.fd, POLLIN, 0}, 1, 0) == 0 &&
            time_now_ns(CLOCK_MONOTONIC) < visitor.deadline_ns) {
            i++;
            continue;
        }
        arrdel(door->waiting, i);
        if (hear(&visitor, arrival))
            return true;
    }
    return false;
}

void door_watch(const struct door *door, struct pollfd **polled)
{
    if (!door->is_full)
        arrput(*polled, ((struct pollfd){door->listener, POLLIN, 0}));
    for (size_t i = 0; i < arrlenu(door->waiting); i++)
        arrput(*polled, ((struct pollfd){door->waiting[i].fd, POLLIN, 0}));
}

bool door_is_empty(const struct door *door)
{
    return arrlenu(door->waiting) == 0 &&
           poll(&(struct pollfd){door->listener, POLLIN, 0}, 1, 0) == 0;
}

void door_close(struct door *door)
{
    for (size_t i = 0; i < arrlenu(door->waiting); i++)
        close(door->waiting[i].fd);
    arrfree(door->waiting);
    close(door->listener);
}
