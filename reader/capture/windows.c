#include "capture/windows.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers.h"
#include "pyshim/time.h"
#include "store/reader.h"

/* The open window may take this part of the room, and as much is kept free for its next write. */
#define WINDOW_SHARE 8

#define TIME_FORMAT "%Y%m%dT%H%M%S"
#define TIME_LENGTH (sizeof "20270102T121300.000Z" - 1)

/* A window's name ends in the number of its own inode. No copy of it and no file of the user's
 * has such a name, so no other file is ever dropped. */
static void put_ending(char *name, const struct stat *status)
{
    snprintf(name + TIME_LENGTH, sizeof((struct window *)0)->name - TIME_LENGTH, "-%jx.pyshim",
             (uintmax_t)status->st_ino);
}

static bool is_window(int folder_fd, const char *name, struct stat *status)
{
    struct window expected = {0};
    if (strlen(name) <= TIME_LENGTH || fstatat(folder_fd, name, status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    memcpy(expected.name, name, TIME_LENGTH);
    put_ending(expected.name, status);
    return S_ISREG(status->st_mode) && status->st_uid == geteuid() &&
           strcmp(name, expected.name) == 0;
}

static void add_closed(struct windows *windows, const char *name)
{
    struct stat status;
    if ((!windows->keep.bytes && !windows->keep.ns) ||
        !is_window(windows->folder_fd, name, &status))
        return;
    struct window window = {.size = (uint64_t)status.st_size,
                            .end_ns = (int64_t)time_ns(status.st_mtim)};
    memcpy(window.name, name, strlen(name));
    arrput(windows->closed, window);
    windows->closed_bytes += window.size;
}

void windows_init(struct windows *windows, int folder_fd, struct settings_keep keep)
{
    *windows = (struct windows){.folder_fd = folder_fd, .keep = keep};
    struct dirent **entries = NULL;
    int count = scandirat(folder_fd, ".", &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        add_closed(windows, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
}

void windows_clean_up(struct windows *windows)
{
    arrfree(windows->closed);
    close(windows->folder_fd);
}

int windows_next(struct windows *windows, struct error *error)
{
    struct window window = {0};
    struct timespec now = time_spec(time_now_ns(CLOCK_REALTIME));
    struct tm fields;
    size_t length =
        strftime(window.name, sizeof window.name, TIME_FORMAT, gmtime_r(&now.tv_sec, &fields));
    snprintf(window.name + length, sizeof window.name - length, ".%03dZ",
             (int)(now.tv_nsec / (long)TIME_MS));

    char *first_name = xasprintf(".%s.%d", window.name, getpid());
    struct stat status;
    int fd = openat(windows->folder_fd, first_name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool is_made = fd >= 0 && fstat(fd, &status) == 0;
    if (is_made) {
        flock(fd, LOCK_EX);
        put_ending(window.name, &status);
        is_made = renameat(windows->folder_fd, first_name, windows->folder_fd, window.name) == 0;
    }
    if (is_made) {
        add_closed(windows, windows->open.name);
        windows->open = window;
    } else {
        error_set(error, "cannot make a new window in the capture's folder: %m");
    }
    if (!is_made && fd >= 0) {
        unlinkat(windows->folder_fd, first_name, 0);
        close(fd);
    }
    free(first_name);
    return is_made ? fd : -1;
}

/* Another run that shares the folder may still be writing it. */
static void drop(const struct windows *windows, const char *name)
{
    struct stat status;
    char *path = xasprintf("/proc/self/fd/%d/%s", windows->folder_fd, name);
    int fd = is_window(windows->folder_fd, name, &status) && store_is_capture(path)
                 ? open(path, O_RDONLY | O_CLOEXEC)
                 : -1;
    if (fd >= 0 && (flock(fd, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK))
        unlink(path);
    if (fd >= 0)
        close(fd);
    free(path);
}

bool windows_trim(struct windows *windows, int fd)
{
    struct stat status;
    uint64_t open_bytes = fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
    uint64_t share = windows->keep.bytes / WINDOW_SHARE;
    int64_t oldest_ns = (int64_t)(time_now_ns(CLOCK_REALTIME) - windows->keep.ns);
    size_t count = 0;
    for (; count < arrlenu(windows->closed); count++) {
        const struct window *window = &windows->closed[count];
        if (share ? windows->closed_bytes + open_bytes + share <= windows->keep.bytes
                  : window->end_ns >= oldest_ns)
            break;
        drop(windows, window->name);
        windows->closed_bytes -= window->size;
    }
    if (count)
        arrdeln(windows->closed, 0, count);
    return share && open_bytes > share;
}
