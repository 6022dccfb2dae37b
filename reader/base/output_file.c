#include "base/output_file.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/text.h"

static const int fatal_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
static struct sigaction earlier_actions[ARRAY_SIZE(fatal_signals)];
static const char *volatile unfinished;

static void remove_unfinished(int signal)
{
    unlink(unfinished);
    raise(signal);
}

/* Past the limit on a file's size, the write is left to fail with its reason. */
static void guard(const char *temporary)
{
    unfinished = temporary;
    for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++) {
        struct sigaction action = {.sa_flags = (int)SA_RESETHAND};
        action.sa_handler = fatal_signals[i] == SIGXFSZ ? SIG_IGN : remove_unfinished;
        sigaction(fatal_signals[i], NULL, &earlier_actions[i]);
        if (earlier_actions[i].sa_handler == SIG_DFL)
            sigaction(fatal_signals[i], &action, NULL);
    }
}

static void unguard(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
        sigaction(fatal_signals[i], &earlier_actions[i], NULL);
}

static bool is_written_in_place(const char *path)
{
    struct stat status;
    return strcmp(path, "/dev/stdout") == 0 || text_starts_with(path, "/dev/fd/") ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

static FILE *open_temporary(struct output_file *file)
{
    int folder_length = (int)(lbasename(file->path) - file->path);
    file->temporary = xasprintf("%.*s.pyshim-XXXXXX", folder_length, file->path);
    int fd = mkostemp(file->temporary, O_CLOEXEC);
    if (fd < 0)
        return NULL;
    guard(file->temporary);
    return fdopen(fd, "w");
}

bool output_file_open(struct output_file *file, const char *path, struct error *error)
{
    *file = (struct output_file){0};
    if (strcmp(path, "-") == 0) {
        file->stream = stdout;
        return true;
    }
    bool in_place = is_written_in_place(path);
    file->path = in_place ? xstrdup(path) : lrealpath(path);
    file->stream = in_place ? fopen(path, "ae") : open_temporary(file);
    if (file->stream)
        return true;
    error_set(error, "cannot write %s: %m", path);
    free(file->path);
    free(file->temporary);
    return false;
}

bool output_file_close(struct output_file *file, bool keep, struct error *error)
{
    if (file->stream == stdout)
        return keep; /* main checks it */
    bool written = !ferror(file->stream);
    written &= fclose(file->stream) == 0;
    if (keep && (!written || (file->temporary && rename(file->temporary, file->path) != 0)))
        keep = error_set(error, "cannot write %s: %m", file->path);
    if (file->temporary) {
        if (!keep)
            unlink(file->temporary);
        unguard();
    }
    free(file->path);
    free(file->temporary);
    return keep;
}
