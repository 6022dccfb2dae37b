#include "symbols/demangle.h"

#include <setjmp.h>

#include "base/containers.h"

#include <libiberty/demangle.h>

/* The demangler's stack grows with the symbol, and its output can grow exponentially. */
#define SYMBOL_MAX 8192
#define DEMANGLED_MAX 65536

struct output {
    char text[DEMANGLED_MAX];
    size_t size;
    jmp_buf full;
};

bool demangle_is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

static void drop_clone_suffix(char *symbol)
{
    static const char *const suffixes[] = {"cold",     "isra",        "part",       "constprop",
                                           "lto_priv", "llvm",        "localalias", "warm",
                                           "org",      "specialized", "__uniq"};
    for (char *dot = strchr(symbol, '.'); dot; dot = strchr(dot + 1, '.')) {
        for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
            size_t length = strlen(suffixes[i]);
            if (dot > symbol && strncmp(dot + 1, suffixes[i], length) == 0 &&
                (dot[1 + length] == '.' || !dot[1 + length])) {
                *dot = '\0';
                return;
            }
        }
    }
}

/* The demanglers that take a callback allocate nothing, so they can be left at any time. */
static void append(const char *text, size_t size, void *argument)
{
    struct output *output = argument;
    if (size > sizeof output->text - output->size)
        longjmp(output->full, 1);
    memcpy(output->text + output->size, text, size);
    output->size += size;
}

static bool demangle_into(struct output *output, const char *symbol)
{
    if (setjmp(output->full))
        return false;
    /* Rust's older symbols are also valid C++ ones, so it goes first. */
    output->size = 0;
    if (rust_demangle_callback(symbol, 0, append, output))
        return true;
    /* With the limit, symbols of over 1,024 bytes are refused, and templates do reach that. */
    output->size = 0;
    return cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT,
                                      append, output);
}

char *demangle_symbol(const char *symbol)
{
    char *plain = xstrndup(symbol, strcspn(symbol, "@"));
    drop_clone_suffix(plain);
    struct output output;
    if (!demangle_is_mangled(plain) || strlen(plain) > SYMBOL_MAX || !demangle_into(&output, plain))
        return plain;
    free(plain);
    return xmemdup(output.text, output.size, output.size + 1);
}
