#include "output/top.h"

#include <inttypes.h>

#include "analysis/pools.h"
#include "base/containers.h"
#include "output/screen.h"
#include "output/top_state.h"
#include "pyshim/time.h"

#define REFRESH_NS TIME_SECOND

static void clear_pattern(struct top *top)
{
    if (*top->pattern)
        regfree(&top->compiled);
    *top->pattern = '\0';
}

static void take_typed_key(struct top *top, int key)
{
    size_t length = strlen(top->typed);
    top->is_typing = key != SCREEN_ENTER && key != SCREEN_ESCAPE;
    if (key == SCREEN_ENTER) {
        clear_pattern(top);
        if (length && regcomp(&top->compiled, top->typed, REG_EXTENDED | REG_NOSUB) != 0)
            top->complaint = "That is not a regular expression.";
        else
            memcpy(top->pattern, top->typed, sizeof top->pattern);
    } else if (key == SCREEN_BACKSPACE) {
        while (length && (top->typed[--length] & 0xc0) == 0x80) /* the whole character */
            continue;
        top->typed[length] = '\0';
    } else if (key >= ' ' && key < SCREEN_NO_KEY && length + 1 < sizeof top->typed) {
        top->typed[length] = (char)key;
        top->typed[length + 1] = '\0';
    }
}

/* As subject_find takes it, or NULL if the row has no function. */
static char *subject_of_row(const struct pager *pager)
{
    const struct cell *function = pager_cell(pager, "function"), *file = pager_cell(pager, "file");
    const struct cell *line = pager_cell(pager, "first_line"),
                      *module = pager_cell(pager, "module");
    if (!function || !*function->text || *function->text == '[')
        return NULL;
    if (file && *file->text && line && line->number)
        return xasprintf("%s:%" PRId64 ":%s", file->text, line->number, function->text);
    return module ? concat(module->text, ":", function->text, NULL) : xstrdup(function->text);
}

static void open_row(struct top *top)
{
    const struct cell *pid = pager_cell(&top->table, "pid"), *tid = pager_cell(&top->table, "tid");
    if (tid)
        snprintf(top->tid, sizeof top->tid, "%" PRId64, tid->number);
    if (pid) {
        snprintf(top->pid, sizeof top->pid, "%" PRId64, pid->number);
        top->view = top->table.cursor = 0;
        return;
    }
    top->subject = subject_of_row(&top->table);
    top->source.cursor = 0;
    top->shows_assembly = false;
    if (!top->subject)
        top->complaint = "This row has no source.";
}

static void close_source(struct top *top)
{
    free(top->subject);
    top->subject = NULL;
}

static void go_back(struct top *top)
{
    if (!top->subject) {
        clear_pattern(top);
        *top->pid = *top->tid = '\0';
    }
    close_source(top);
}

/* How many rows the key moves the cursor by. */
static long movement(int key)
{
    long page = screen_size().rows / 2;
    if (key == SCREEN_UP || key == 'k' || key == SCREEN_PAGE_UP)
        return key == SCREEN_PAGE_UP ? -page : -1;
    if (key == SCREEN_DOWN || key == 'j' || key == SCREEN_PAGE_DOWN)
        return key == SCREEN_PAGE_DOWN ? page : 1;
    return 0;
}

static void take_command(struct top *top, int key)
{
    if (key >= '1' && key < '1' + TOP_VIEW_COUNT) {
        close_source(top);
        top->view = key - '1';
        top->table.cursor = 0;
    } else if (key == 's') {
        top->by_total = !top->by_total;
    } else if (key == 'p' || key == ' ') {
        top->paused = !top->paused;
    } else if (key == 'a') {
        top->shows_assembly = !top->shows_assembly;
    } else if (key == '/') {
        top->is_typing = true;
        *top->typed = '\0';
    } else if (key == SCREEN_ENTER && !top->subject) {
        open_row(top);
    } else if (key == SCREEN_ESCAPE || key == SCREEN_BACKSPACE) {
        go_back(top);
    }
}

/* Says whether what is shown must be worked out anew. */
static bool take_key(struct top *top, int key)
{
    top->complaint = NULL;
    if (top->is_typing) {
        take_typed_key(top, key);
        return !top->is_typing;
    }
    pager_move(top_pager(top), movement(key));
    take_command(top, key);
    return !movement(key);
}

static bool refresh(struct follow *follow, struct error *error)
{
    if (!follow_update(follow, error))
        return false;
    pools_charge(follow->profile);
    return true;
}

static bool interact(struct top *top, struct error *error)
{
    uint64_t due_ns = 0;
    struct screen_size size = {0};
    for (bool is_stale = true;;) {
        uint64_t now_ns = time_now_ns(CLOCK_MONOTONIC);
        if (now_ns >= due_ns) {
            if (!top->paused && !refresh(top->follow, error))
                return false;
            is_stale |= !top->paused;
            due_ns = now_ns + REFRESH_NS;
        }
        if (is_stale || size.rows != screen_size().rows || size.columns != screen_size().columns)
            top_build(top);
        size = screen_size();
        top_draw(top);
        int key = screen_wait((int)((due_ns - now_ns) / TIME_MS) + 1);
        if (key == SCREEN_GONE || (key == 'q' && !top->is_typing))
            return true;
        is_stale = key != SCREEN_NO_KEY && take_key(top, key);
    }
}

bool top_run(struct follow *follow, const struct query *query, struct error *error)
{
    if (!follow_update(follow, error) || !screen_open(error))
        return false;
    struct top top = {.follow = follow, .query = query};
    bool done = interact(&top, error);
    screen_close();
    clear_pattern(&top);
    close_source(&top);
    pager_free(&top.table);
    pager_free(&top.source);
    return done;
}
