#include "base/text.h"

#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <wchar.h>

#include "base/containers.h"

#define ELLIPSIS "…"

enum {
    LAST_CODE_POINT = 0x10ffff
};

struct character {
    wchar_t code; /* -1 for a stray byte */
    size_t size, width;
};

static locale_t utf8;

static void load_locale(void)
{
    utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

/* Captures hold UTF-8 whatever the user's locale is. ASCII never loads the locale. */
static struct character next_character(const char *text)
{
    if ((unsigned char)*text < 0x80)
        return (struct character){(unsigned char)*text, 1, 1};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_locale);
    locale_t before = uselocale(utf8);
    struct character character = {0};
    character.size = mbrtowc(&character.code, text, strnlen(text, 4), &(mbstate_t){0});
    int width = wcwidth(character.code);
    uselocale(before);
    if (character.size > 4 || character.code > LAST_CODE_POINT)
        return (struct character){-1, 1, 1};
    character.width = width < 0 ? 1 : width;
    return character;
}

static bool is_control(wchar_t code)
{
    return code < ' ' || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static char *escape(const char *text, bool controls)
{
    char *result = xmalloc(strlen(text) * 4 + 1);
    char *end = result;
    while (*text) {
        if (*text >= ' ' && *text < 0x7f) {
            *end++ = *text++;
            continue;
        }
        struct character character = next_character(text);
        if (character.code >= 0 && !(controls && is_control(character.code)))
            end = mempcpy(end, text, character.size);
        else if (*text == '\n' || *text == '\t')
            end = stpcpy(end, *text == '\n' ? "\\n" : "\\t");
        else if (character.size == 1)
            end += snprintf(end, sizeof "\\xff", "\\x%02x", (unsigned char)*text);
        else
            end += snprintf(end, sizeof "\\uffff", "\\u%04x", (unsigned short)character.code);
        text += character.size;
    }
    *end = '\0';
    return xrealloc(result, end - result + 1);
}

char *text_utf8(const char *text)
{
    return escape(text, false);
}

char *text_printable(const char *text)
{
    return escape(text, true);
}

size_t text_width(const char *printable)
{
    size_t width = 0;
    while (*printable) {
        struct character character = next_character(printable);
        width += character.width;
        printable += character.size;
    }
    return width;
}

char *text_fit(const char *printable, size_t width, enum text_cut cut)
{
    size_t whole = text_width(printable);
    if (whole <= width || width == 0)
        return xstrdup(width ? printable : "");
    const char *at = printable;
    size_t passed = 0;
    while (*at) {
        struct character character = next_character(at);
        if (cut == TEXT_CUT_END ? passed + character.width >= width : whole - passed < width)
            break;
        passed += character.width;
        at += character.size;
    }
    if (cut == TEXT_CUT_START)
        return concat(ELLIPSIS, at, NULL);
    return xasprintf("%.*s" ELLIPSIS, (int)(at - printable), printable);
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}
