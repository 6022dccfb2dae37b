#include "symbols/python_scopes.h"

#include <ctype.h>
#include <stdbool.h>

#include "base/containers.h"

#define TAB_COLUMNS 8
#define NESTING_MAX 100 /* as in CPython's tokenizer */

/* Entry 0 is the module. The rest are in the order of their first lines. */
struct python_scope {
    const char *name;
    uint32_t name_length;
    uint32_t parent, depth;
    uint32_t column;
    uint32_t first_line; /* of its first decorator, if it has one */
    uint32_t body_line, last_line;
    bool is_class;
};

/* A logical line. */
struct statement {
    const char *start;
    uint32_t column, first_line, last_line;
    char last; /* character that is no space and in no comment */
};

struct scanner {
    const char *at;
    uint32_t line;
};

static void skip_string(struct scanner *scanner)
{
    const char *quote = scanner->at;
    size_t length = quote[1] == *quote && quote[2] == *quote ? 3 : 1;
    const char *at = quote + length;
    for (; *at && strncmp(at, quote, length) && (length == 3 || *at != '\n'); at++) {
        at += *at == '\\' && at[1];
        scanner->line += *at == '\n';
    }
    scanner->at = *at == *quote ? at + length : at;
}

static uint32_t skip_indent(struct scanner *scanner)
{
    for (uint32_t column = 0;; scanner->at++) {
        if (*scanner->at == ' ')
            column++;
        else if (*scanner->at == '\t')
            column = (column / TAB_COLUMNS + 1) * TAB_COLUMNS;
        else if (*scanner->at == '\f')
            column = 0;
        else
            return column;
    }
}

/* `last` is 0 for a blank line. */
static struct statement next_statement(struct scanner *scanner)
{
    struct statement statement = {.column = skip_indent(scanner), .first_line = scanner->line};
    statement.start = scanner->at;
    for (size_t brackets = 0; *scanner->at && (*scanner->at != '\n' || brackets);) {
        char character = *scanner->at;
        if (character == '#') {
            scanner->at = strchrnul(scanner->at, '\n');
            continue;
        }
        if (!isspace((unsigned char)character))
            statement.last = character;
        if (character == '"' || character == '\'') {
            skip_string(scanner);
            continue;
        }
        brackets += character == '(' || character == '[' || character == '{';
        brackets -= brackets && (character == ')' || character == ']' || character == '}');
        scanner->at += character == '\\' && scanner->at[1] == '\n';
        scanner->line += *scanner->at++ == '\n';
    }
    statement.last_line = scanner->line++;
    scanner->at += *scanner->at == '\n';
    return statement;
}

static bool skip_keyword(const char **at, const char *keyword)
{
    size_t length = strlen(keyword);
    size_t spaces = strncmp(*at, keyword, length) ? 0 : strspn(*at + length, " \t");
    if (spaces)
        *at += length + spaces;
    return spaces;
}

/* False unless the statement starts a function or a class. */
static bool read_header(const struct statement *statement, struct python_scope *scope)
{
    const char *at = statement->start;
    skip_keyword(&at, "async");
    scope->is_class = skip_keyword(&at, "class");
    if (!scope->is_class && !skip_keyword(&at, "def"))
        return false;
    scope->name = at;
    scope->name_length = (uint32_t)strcspn(at, " \t\n\\(:");
    scope->column = statement->column;
    scope->body_line = statement->last_line + (statement->last == ':');
    scope->last_line = UINT32_MAX;
    return true;
}

struct python_scope *python_scopes_scan(const char *text)
{
    struct python_scope *scopes = NULL;
    arrput(scopes, ((struct python_scope){.last_line = UINT32_MAX}));
    uint32_t open = 0;
    uint32_t decorator_line = 0;
    for (struct scanner scanner = {text, 1}; *scanner.at;) {
        struct statement statement = next_statement(&scanner);
        if (!statement.last)
            continue;
        for (; open && statement.column <= scopes[open].column; open = scopes[open].parent)
            scopes[open].last_line = statement.first_line - 1;
        uint32_t first_line = decorator_line ? decorator_line : statement.first_line;
        decorator_line = *statement.start == '@' ? first_line : 0;
        struct python_scope scope = {
            .parent = open, .depth = scopes[open].depth + 1, .first_line = first_line};
        if (scope.depth <= NESTING_MAX && read_header(&statement, &scope)) {
            open = (uint32_t)arrlenu(scopes);
            arrput(scopes, scope);
        }
    }
    return scopes;
}

/* The scope that holds the definition of a code object. */
static uint32_t find_parent(const struct python_scope *scopes, const char *name, uint32_t line)
{
    uint32_t index = 0;
    for (uint32_t high = (uint32_t)arrlenu(scopes) - 1; index < high;) {
        uint32_t middle = (index + high + 1) / 2;
        if (scopes[middle].first_line <= line)
            index = middle;
        else
            high = middle - 1;
    }
    const struct python_scope *scope = &scopes[index];
    if (*name != '<')
        return index && scope->first_line == line && strlen(name) == scope->name_length &&
                       !memcmp(name, scope->name, scope->name_length)
                   ? scope->parent
                   : 0;
    while (index && (line < scopes[index].body_line || line > scopes[index].last_line))
        index = scopes[index].parent;
    return strcmp(name, "<module>") ? index : 0;
}

char *python_scopes_qualify(const struct python_scope *scopes, const char *name,
                            uint32_t first_line)
{
    char *qualified = xstrdup(name);
    for (uint32_t i = find_parent(scopes, name, first_line); i; i = scopes[i].parent) {
        char *outer = xstrndup(scopes[i].name, scopes[i].name_length);
        qualified =
            reconcat(qualified, outer, scopes[i].is_class ? "." : ".<locals>.", qualified, NULL);
        free(outer);
    }
    return qualified;
}
