#include "symbols/python_text.h"

#include <ctype.h>
#include <iconv.h>

#include "base/containers.h"
#include "base/text.h"

#define UTF8_BYTES_MAX 4
#define BOM "\xef\xbb\xbf"
#define REPLACEMENT 0xfffd

/* iconv would refuse the surrogates, which a str may hold. */
static char *put_character(char *to, uint32_t character)
{
    if ((character && character < 0x80) || (character >= 0xdc80 && character <= 0xdcff)) {
        *to = (char)(character & 0xff);
        return to + 1;
    }
    if (!character || character > 0x10ffff || (character >= 0xd800 && character <= 0xdfff))
        character = REPLACEMENT;
    int following = 1 + (character >= 0x800) + (character >= 0x10000);
    *to++ = (char)((0xff80 >> following | character >> 6 * following) & 0xff);
    while (following--)
        *to++ = (char)(0x80 | (character >> 6 * following & 0x3f));
    return to;
}

char *python_text_from_str(const unsigned char *characters, struct wire_text shape)
{
    char *text = xmalloc((size_t)shape.length * (shape.width + 2) + 1);
    char *at = text;
    for (size_t i = 0; i < shape.length; i++) {
        uint32_t character = 0;
        memcpy(&character, characters + i * shape.width, shape.width);
        at = put_character(at, character);
    }
    *at = '\0';
    return text;
}

static void unify_line_ends(char *text)
{
    char *to = strchrnul(text, '\r');
    for (const char *from = to; *from; from++)
        if (*from != '\r')
            *to++ = *from;
        else if (from[1] != '\n')
            *to++ = '\n';
    *to = '\0';
}

/* The name after "coding:" or "coding=" in a comment, in lower case and with hyphens. */
static char *encoding_in(const char *comment, const char *end)
{
    for (const char *at = comment; (at = memmem(at, end - at, "coding", strlen("coding")));) {
        at += strlen("coding");
        if (*at != ':' && *at != '=')
            continue;
        const char *start = at + 1 + strspn(at + 1, " \t");
        size_t length = 0;
        while (isalnum((unsigned char)start[length]) ||
               (start[length] && strchr("-_.", start[length])))
            length++;
        if (!length)
            continue;
        char *name = xstrndup(start, length);
        for (char *letter = name; *letter; letter++)
            *letter = *letter == '_' ? '-' : (char)tolower(*letter);
        return name;
    }
    return NULL;
}

/* PEP 263: a comment on one of the first two lines, with no code before it. */
static char *declared_encoding(const char *text)
{
    char *name = NULL;
    for (int line = 0; line < 2 && !name; line++) {
        text += strspn(text, " \t\f");
        if (*text != '#' && *text != '\n')
            break;
        const char *end = strchrnul(text, '\n');
        name = encoding_in(text, end);
        text = *end ? end + 1 : end;
    }
    return name;
}

/* Where iconv spells a codec differently, or, for Shift JIS, reads a backslash as a yen sign. */
static const char *iconv_name(const char *name)
{
    static const char *const names[][2] = {
        {"utf-8", "UTF-8"},    {"latin-1", "LATIN1"},      {"iso-latin-1", "LATIN1"},
        {"latin-9", "LATIN9"}, {"iso-8859-1-", "LATIN1"},  {"shift-jis", "CP932"},
        {"sjis", "CP932"},     {"mac-roman", "MACINTOSH"}, {"macroman", "MACINTOSH"},
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (text_starts_with(name, names[i][0]))
            return names[i][1];
    return name;
}

static char *convert(char *text, const char *encoding)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (converter == (iconv_t)-1)
        return NULL;
    size_t left = strlen(text);
    size_t room = left * UTF8_BYTES_MAX;
    char *converted = xmalloc(room + 1);
    char *at = converted;
    bool is_done = iconv(converter, &text, &left, &at, &room) != (size_t)-1;
    iconv_close(converter);
    *at = '\0';
    char *result = is_done ? xstrdup(converted) : NULL;
    free(converted);
    return result;
}

char *python_text_from_source(const char *bytes, size_t size)
{
    if (strlen(bytes) != size)
        return NULL;
    char *raw = xstrdup(text_starts_with(bytes, BOM) ? bytes + strlen(BOM) : bytes);
    unify_line_ends(raw);
    char *declared = declared_encoding(raw);
    /* Some versions let a comment hold bytes that are not UTF-8. */
    char *text = declared && strcmp(iconv_name(declared), "UTF-8")
                     ? convert(raw, iconv_name(declared))
                     : text_utf8(raw);
    free(declared);
    free(raw);
    return text;
}
