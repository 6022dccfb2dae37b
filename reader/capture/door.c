#include "capture/door.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/containers.h"
#include "capture/procfs.h"
#include "pyshim/time.h"

#define GREETING_WAIT_NS (10 * TIME_SECOND)
#define ANCESTORS_MAX 64

struct visitor {
    int fd;
    struct ucred who;
    uint64_t deadline_ns;
};

/* The owner, or a part of the run that has since dropped its privileges. */
static bool is_welcome(const struct ucred *who, struct peer *const *peers)
{
    if (who->uid == geteuid())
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

struct peer *door_next(struct door *door, struct peer *const *peers, struct error *error)
{
    *error->text = '\0';
    for (size_t i = 0; i < arrlenu(door->waiting) || accept_one(door, peers);) {
        struct visitor visitor = door->waiting[i];
        if (poll(&(struct pollfd){visitor.fd, POLLIN, 0}, 1, 0) == 0 &&
            time_now_ns(CLOCK_MONOTONIC) < visitor.deadline_ns) {
            i++;
            continue;
        }
        arrdel(door->waiting, i);
        struct peer *peer = peer_receive(visitor.fd, visitor.who.pid, visitor.who.uid, error);
        close(visitor.fd);
        if (peer || *error->text)
            return peer;
    }
    return NULL;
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
