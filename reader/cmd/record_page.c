#include "cmd/record_page.h"

#include "base/containers.h"
#include "cmd/command.h"
#include "cmd/input.h"

/* To be freed. */
static char *with_suffix(const char *path, const char *suffix)
{
    const char *dot = strrchr(lbasename(path), '.');
    return xasprintf("%.*s%s", (int)(dot != NULL ? dot - path : (ptrdiff_t)strlen(path)), path,
                     suffix);
}

bool record_page_prepare(void)
{
    const char *output = getenv("PYSHIM_OUTPUT");
    const char *dot = output != NULL ? strrchr(output, '.') : NULL;
    if (dot == NULL || strcmp(dot, ".html") != 0)
        return false;
    char *capture = with_suffix(output, ".pyshim");
    setenv("PYSHIM_OUTPUT", capture, 1);
    free(capture);
    return true;
}

bool record_page_write(const char *capture, bool quiet, struct error *error)
{
    struct input input = {0};
    char *page = with_suffix(capture, ".html");
    arrput(input.paths, capture);
    bool done = input_load(&input, error) && input_export(&input, format_find("html"), page, error);
    if (done && !quiet) {
        char *message = xasprintf("wrote the page %s, beside its capture", page);
        command_warn(message);
        free(message);
    }
    input_free(&input);
    free(page);
    return done;
}
