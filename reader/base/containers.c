/* stb_ds advances one global seed whenever a map is made, so only one thread of a process may
 * use its maps. Its arrays have no such limit. */
#define STB_DS_IMPLEMENTATION
#include "base/containers.h"

#include <stdio.h>

/* These two replace libiberty's, which size the result with a parser of their own that knows no
 * %zu or %jd, and so take the wrong argument for a later %s. */
char *xvasprintf(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        xmalloc_failed(0);
    return text;
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}
