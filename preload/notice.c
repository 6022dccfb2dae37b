#include "notice.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "signal/state.h"

#define PREFIX "pyshim: "

void notice_print(const char *text)
{
    char line[1280] = PREFIX;
    size_t length = strlen(PREFIX);
    /* A path or setting in the text must not end the line or steer the terminal. */
    for (; *text && length < sizeof line - 1; text++)
        line[length++] = (char)((unsigned char)*text < ' ' || *text == 0x7f ? '?' : *text);
    line[length++] = '\n';
    (void)!write(STDERR_FILENO, line, length);
}

void notice_once(const char *format, ...)
{
    static atomic_flag given = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&given))
        return;
    char text[1200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    notice_print(text);
    if (shim.shared)
        memcpy(shim.shared->shim_notice, text, strnlen(text, SHARED_NOTICE_MAX - 1));
}
