#include "output/screen.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <dlfcn.h>
#include <locale.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/terminal.h"
#include "base/text.h"

#define STRINGIFY(text) #text
#define LIBRARY_OF(version) "libncursesw.so." STRINGIFY(version)
#define LIBRARY LIBRARY_OF(NCURSES_VERSION_MAJOR)

// clang-format off
#define FUNCTIONS(X) \
    X(cbreak) X(curs_set) X(delscreen) X(endwin) X(getmaxx) X(getmaxy) X(init_pair) X(keypad) \
    X(newterm) X(noecho) X(set_escdelay) X(start_color) X(use_default_colors) X(waddnstr) \
    X(wattrset) X(wchgat) X(wclrtoeol) X(wgetch) X(wmove) X(wtimeout)
// clang-format on

enum {
    ESCAPE_DELAY_MS = 25,
    PAIR_HOT = 1,
    PAIR_WARM,
};

static struct {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member
#define DECLARE(function) __typeof__(function) *function;
    FUNCTIONS(DECLARE)
} curses;

static SCREEN *screen;
static WINDOW **window;

static bool load_curses(void)
{
    void *library = dlopen(LIBRARY, RTLD_LAZY);
    if (!library)
        return false;
    size_t missing = 0;
#define LOAD(function) missing += !(curses.function = dlsym(library, #function));
    FUNCTIONS(LOAD)
    window = dlsym(library, "stdscr");
    return window && !missing;
}

bool screen_open(struct error *error)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return error_set(error,
                         "this needs a terminal; without one, use `pyshim report --since -10s`");
    if (!load_curses())
        return error_set(error, "this needs " LIBRARY ": install ncurses (libncursesw6 on Debian)");
    setlocale(LC_CTYPE, "C.UTF-8");
    /* ncurses would believe these over the terminal itself. */
    unsetenv("COLUMNS");
    unsetenv("LINES");
    screen = curses.newterm(NULL, stdout, stdin);
    if (!screen)
        return error_set(error, "ncurses does not know this terminal; set TERM, such as to xterm");
    curses.cbreak();
    curses.noecho();
    curses.curs_set(0);
    curses.keypad(*window, true);
    curses.set_escdelay(ESCAPE_DELAY_MS);
    if (terminal_of(stdout).colour) {
        curses.start_color();
        curses.use_default_colors();
        curses.init_pair(PAIR_HOT, COLOR_RED, -1);
        curses.init_pair(PAIR_WARM, COLOR_YELLOW, -1);
    }
    return true;
}

void screen_close(void)
{
    curses.endwin();
    curses.delscreen(screen);
}

struct screen_size screen_size(void)
{
    return (struct screen_size){curses.getmaxy(*window), curses.getmaxx(*window)};
}

/* Takes on the style at `text`, and returns what follows it. */
static const char *take_style(const char *text)
{
    static const struct {
        const char *code;
        attr_t attributes;
    } styles[] = {
        {STYLE_BOLD, A_BOLD},
        {STYLE_DIM, A_DIM},
        {STYLE_HOT, A_BOLD | NCURSES_BITS(PAIR_HOT, 0)},
        {STYLE_WARM, NCURSES_BITS(PAIR_WARM, 0)},
        {STYLE_END, A_NORMAL},
    };
    for (size_t i = 0; i < ARRAY_SIZE(styles); i++) {
        if (text_starts_with(text, styles[i].code)) {
            curses.wattrset(*window, (int)styles[i].attributes);
            return text + strlen(styles[i].code);
        }
    }
    return text + 1;
}

void screen_put(int row, const char *text, bool highlighted)
{
    if (curses.wmove(*window, row, 0) == ERR)
        return;
    curses.wclrtoeol(*window);
    while (*text) {
        size_t length = strcspn(text, "\033");
        if (length)
            curses.waddnstr(*window, text, (int)length);
        text = length ? text + length : take_style(text);
    }
    if (highlighted) {
        curses.wmove(*window, row, 0);
        curses.wchgat(*window, -1, A_REVERSE, 0, NULL);
    }
}

int screen_wait(int timeout_ms)
{
    static const int keys[][2] = {
        {KEY_UP, SCREEN_UP},           {KEY_DOWN, SCREEN_DOWN},   {KEY_PPAGE, SCREEN_PAGE_UP},
        {KEY_NPAGE, SCREEN_PAGE_DOWN}, {KEY_ENTER, SCREEN_ENTER}, {KEY_BACKSPACE, SCREEN_BACKSPACE},
        {'\b', SCREEN_BACKSPACE},      {0x7f, SCREEN_BACKSPACE},
    };
    curses.wtimeout(*window, timeout_ms);
    int key = curses.wgetch(*window);
    if (key == ERR)
        return isatty(STDIN_FILENO) ? SCREEN_NO_KEY : SCREEN_GONE;
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        if (keys[i][0] == key)
            return keys[i][1];
    return key < SCREEN_NO_KEY ? key : SCREEN_NO_KEY;
}
