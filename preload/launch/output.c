#include "launch/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#ifndef F_OFD_SETLK
#define F_OFD_SETLK 37 /* Linux 3.15; in glibc's headers from 2.20 */
#endif

#define CLAIM_WAIT_MS 1000

static bool expand_field(FILE *name, char letter)
{
    char text[HOST_NAME_MAX + 1] = "";
    time_t now = time(NULL);
    struct tm fields;
    switch (letter) {
    case 'p':
        return fprintf(name, "%d", getpid());
    case 'r':
        return fprintf(name, "%d", settings_rank() < 0 ? 0 : settings_rank());
    case 'h':
        gethostname(text, sizeof text - 1);
        break;
    case 't':
        strftime(text, sizeof text, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &fields));
        break;
    case '%':
        text[0] = '%';
        break;
    default:
        return false;
    }
    fputs(text, name);
    return true;
}

static bool expand(char *path, const char *pattern, struct launch_failure *failure)
{
    FILE *name = fmemopen(path, PATH_MAX, "w");
    if (!name)
        return launch_fail(failure, "cannot name the capture: %m");
    bool known = true;
    for (const char *at = pattern; known && *at; at++) {
        if (*at == '%')
            known = expand_field(name, *++at);
        else
            fputc(*at, name);
    }
    bool fits = fflush(name) == 0 && ftell(name) < PATH_MAX - 1;
    fclose(name);
    if (!known)
        return launch_fail(failure, "in the output name \"%s\", a %% must be one of %s", pattern,
                           "%p, %h, %t, %r and %%");
    return fits || launch_fail(failure, "the output name is too long");
}

/* A run claims its file with a lock on the first byte. It fails only if another run holds it:
 * a file system without locks must not stop a recording. */
static bool set_claim(int fd, short type)
{
    struct flock range = {.l_type = type, .l_len = 1};
    return fcntl(fd, F_OFD_SETLK, &range) == 0 || (errno != EAGAIN && errno != EACCES);
}

/* The run before may be ending: its last child, or its reader, can outlast the command. */
static bool await_claim(int fd)
{
    for (int waited_ms = 0; !set_claim(fd, F_WRLCK); waited_ms++) {
        if (waited_ms == CLAIM_WAIT_MS)
            return false;
        usleep(1000);
    }
    return true;
}

void output_release(int fd)
{
    set_claim(fd, F_UNLCK);
}

static bool open_folder(struct output *output)
{
    output->fd = open(output->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (output->fd < 0 || faccessat(output->fd, ".", W_OK | X_OK, 0) == 0)
        return output->fd >= 0;
    close(output->fd);
    return false;
}

static bool create(struct output *output)
{
    if (output->is_folder)
        return mkdir(output->path, 0700) == 0 && open_folder(output);
    output->fd = open(output->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (output->fd < 0)
        return false;
    if (!set_claim(output->fd, F_WRLCK)) {
        close(output->fd);
        errno = EEXIST;
        return false;
    }
    flock(output->fd, LOCK_EX);
    return true;
}

static bool fail_to_write(const struct output *output, struct launch_failure *failure)
{
    if (errno == EEXIST)
        return launch_fail(failure, "another run is writing %s (put %%p in the name to keep both)",
                           output->path);
    return launch_fail(failure, "cannot write %s: %m (set PYSHIM_OUTPUT or -o to another place)",
                       output->path);
}

/* The old file is removed, not emptied: its own reader may still be adding names to it. */
static bool replace(struct output *output, struct launch_failure *failure)
{
    struct stat status;
    char target[PATH_MAX];
    if (!realpath(output->path, target) || stat(target, &status) != 0)
        return fail_to_write(output, failure);
    if (!S_ISREG(status.st_mode))
        return launch_fail(failure, "cannot write %s: it is not a regular file", output->path);
    int old = open(output->path, O_WRONLY | O_CLOEXEC | O_NONBLOCK);
    if (old < 0)
        return fail_to_write(output, failure);
    bool is_free = await_claim(old) && fstat(old, &status) == 0 && status.st_nlink > 0;
    if (is_free)
        memcpy(output->path, target, sizeof target);
    errno = EEXIST;
    bool replaced =
        (is_free && unlink(target) == 0 && create(output)) || fail_to_write(output, failure);
    close(old);
    return replaced;
}

static bool create_default(struct output *output, const char *program,
                           struct launch_failure *failure)
{
    char rank[24] = "";
    char copy[16] = "";
    if (settings_rank() >= 0)
        snprintf(rank, sizeof rank, ".rank%d", settings_rank());
    for (int attempt = 2;; attempt++) {
        snprintf(output->path, sizeof output->path, "%.200s%s.%d%s.pyshim", program, rank, getpid(),
                 copy);
        if (create(output))
            return true;
        if (errno != EEXIST)
            return fail_to_write(output, failure);
        snprintf(copy, sizeof copy, "-%d", attempt);
    }
}

bool output_create(struct output *output, const struct settings *settings, const char *program,
                   struct launch_failure *failure)
{
    output->is_folder = settings->rotate_ns != 0;
    if (!settings->output)
        return create_default(output, program, failure);
    if (!expand(output->path, settings->output, failure))
        return false;
    if (create(output))
        return true;
    if (errno == EEXIST && !output->is_folder)
        return replace(output, failure);
    return (errno == EEXIST && open_folder(output)) || fail_to_write(output, failure);
}
