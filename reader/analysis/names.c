#include "analysis/names.h"

#include <ctype.h>

#include "base/containers.h"
#include "base/text.h"

#define ANONYMOUS "(anonymous namespace)"
#define OPERATOR_SIGNS "<>=!+-*/%&|^~,"

static void append(char **out, const char *text, size_t length)
{
    if (length)
        memcpy(arraddnptr(*out, length), text, length);
}

static char *finish(char *out)
{
    arrput(out, '\0');
    char *result = xstrdup(out);
    arrfree(out);
    return result;
}

/* Past the bracket that closes the one at `at`. Within parentheses, < and > may be operators. */
static const char *skip_brackets(const char *at)
{
    size_t round = 0, angle = 0;
    do {
        if (strchr("([{", *at))
            round++;
        else if (strchr(")]}", *at) && round)
            round--;
        else if (*at == '<' && !round)
            angle++;
        else if (*at == '>' && !round && angle && at[-1] != '-')
            angle--;
        at++;
    } while (*at && (round || angle));
    return at;
}

/* The length of the operator's name at `at`, or 0. */
static size_t operator_length(const char *name, const char *at)
{
    if (!text_starts_with(at, "operator") || (at > name && !strchr(": ", at[-1])))
        return 0;
    const char *end = at + strlen("operator");
    if (text_starts_with(end, "()") || text_starts_with(end, "[]"))
        end += 2;
    else if (*end == ' ')
        end += strcspn(end, "(<");
    else
        end += strspn(end, OPERATOR_SIGNS);
    return end - at;
}

static char *shorten_cxx(const char *name)
{
    char *out = NULL;
    bool after_arguments = false;
    for (const char *at = name; *at;) {
        size_t keep =
            text_starts_with(at, ANONYMOUS) ? strlen(ANONYMOUS) : operator_length(name, at);
        if (keep) {
            append(&out, at, keep);
            at += keep;
            at += text_starts_with(at, " <");
        } else if (text_starts_with(at, "{lambda")) {
            append(&out, "{lambda}", strlen("{lambda}"));
            at = skip_brackets(at);
        } else if (*at == '{' || (*at == '<' && at == name) ||
                   (*at == '(' && at > name && at[-1] == '.')) {
            /* An unnamed type, Rust's <Type as Trait> and Go's (*Type) are the name itself. */
            const char *end = skip_brackets(at);
            append(&out, at, end - at);
            at = end;
        } else if (strchr("<([", *at)) {
            if (*at == '<')
                append(&out, "<...>", strlen("<...>"));
            after_arguments |= *at == '(' && arrlen(out) && !text_starts_with(at, "(auto)");
            at = skip_brackets(at);
        } else if (*at == ' ' && after_arguments) {
            at += 1 + strspn(at + 1, "abcdefghijklmnopqrstuvwxyz&"); /* const */
        } else if (*at == ' ') {
            arrfree(out); /* that was the return type */
            at++;
        } else {
            arrput(out, *at++);
        }
    }
    if (!out)
        append(&out, name, strlen(name));
    return finish(out);
}

/* __pyx_pw_5scipy_7spatial_4Tree_5query: each scope follows its length. Before the last name,
 * a number is a counter; a wrapper always has one. */
static char *shorten_cython(const char *at, bool counted)
{
    char *out = NULL;
    const char *end = at + strcspn(at, ".( ");
    while (isdigit((unsigned char)*at)) {
        char *scope;
        size_t length = strtoul(at, &scope, 10);
        at = scope;
        if (length >= (size_t)(end - scope) || scope[length] != '_' || scope + length + 1 == end ||
            (counted && !isdigit((unsigned char)scope[length + 1])))
            break;
        append(&out, scope, length);
        arrput(out, '.');
        at = scope + length + 1;
    }
    append(&out, at, end - at);
    return finish(out);
}

char *names_shorten(const char *name)
{
    static const char *const cython[] = {"__pyx_pw_", "__pyx_pf_", "__pyx_f_"};
    for (size_t i = 0; i < ARRAY_SIZE(cython); i++)
        if (text_starts_with(name, cython[i]) && isdigit((unsigned char)name[strlen(cython[i])]))
            return shorten_cython(name + strlen(cython[i]), i == 0);
    if (strpbrk(name, "(<"))
        return shorten_cxx(name);
    static const char *const clones[] = {".cold",      ".part.", ".isra.",     ".constprop.",
                                         ".lto_priv.", ".llvm.", ".localalias"};
    for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.'))
        for (size_t i = 0; i < ARRAY_SIZE(clones); i++)
            if (dot > name && text_starts_with(dot, clones[i]))
                return xstrndup(name, dot - name);
    return xstrdup(name);
}

/* Wheels add eight hex digits to the name of a library that they bundle. */
static bool is_version_or_hash(const char *text)
{
    if (text_starts_with(text, "64.so")) /* x86-64 */
        return false;
    return isdigit((unsigned char)text[*text == 'r']) || strspn(text, "0123456789abcdef") == 8;
}

char *names_short_module(const char *name)
{
    if (!strstr(name, ".so"))
        return xstrdup(name);
    size_t length = 0;
    while (name[length] != '.' && (name[length] != '-' || !is_version_or_hash(name + length + 1)))
        length++;
    return xasprintf("%.*s.so", (int)length, name);
}

const char *names_in_library(const char *path)
{
    static const char *const package_folders[] = {"/site-packages/", "/dist-packages/"};
    for (size_t i = 0; i < ARRAY_SIZE(package_folders); i++) {
        const char *found = strstr(path, package_folders[i]);
        if (found)
            return found + strlen(package_folders[i]);
    }
    static const char *const standard_folders[] = {"/lib/python3", "/lib64/python3"};
    for (size_t i = 0; i < ARRAY_SIZE(standard_folders); i++) {
        const char *found = strstr(path, standard_folders[i]);
        const char *end = found ? strchr(found + strlen(standard_folders[i]), '/') : NULL;
        if (end)
            return end + 1;
    }
    return NULL;
}

const char *names_short_path(const char *path, const char *folder)
{
    const char *in_library = names_in_library(path);
    if (in_library)
        return in_library;
    size_t length = strlen(folder);
    if (length > 1 && strncmp(path, folder, length) == 0 && path[length] == '/')
        return path + length + 1;
    const char *last = strrchr(path, '/');
    const char *before = last ? memrchr(path, '/', last - path) : NULL;
    return before && before > path ? before + 1 : path;
}
