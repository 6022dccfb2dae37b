#include "base/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

struct terminal terminal_of(FILE *out)
{
    struct terminal terminal = {.out = out, .width = SIZE_MAX};
    const char *columns = getenv("COLUMNS"), *no_colour = getenv("NO_COLOR"),
               *kind = getenv("TERM");
    struct winsize size = {0};
    if (ioctl(fileno(out), TIOCGWINSZ, &size) == 0 && size.ws_col)
        terminal.width = size.ws_col;
    else if (columns && strtol(columns, NULL, 10) > 0)
        terminal.width = strtol(columns, NULL, 10);
    terminal.colour =
        isatty(fileno(out)) && !(no_colour && *no_colour) && !(kind && strcmp(kind, "dumb") == 0);
    return terminal;
}

void terminal_put(const struct terminal *terminal, const char *style, const char *printable)
{
    if (style && terminal->colour)
        fprintf(terminal->out, "%s%s" STYLE_END, style, printable);
    else
        fputs(printable, terminal->out);
}
