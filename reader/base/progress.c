#include "base/progress.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#include "pyshim/time.h"

enum {
    QUIET_MS = 500,
    INTERVAL_MS = 100,
};

static int64_t next_ms; /* 0 while disabled */
static bool showing;

static int64_t now_ms(void)
{
    return (int64_t)(time_now_ns(CLOCK_MONOTONIC) / TIME_MS);
}

void progress_enable(void)
{
    if (!next_ms && isatty(STDERR_FILENO))
        next_ms = now_ms() + QUIET_MS;
}

void progress_show(const char *work, size_t done, size_t whole)
{
    if (!next_ms || now_ms() < next_ms)
        return;
    next_ms = now_ms() + INTERVAL_MS;
    showing = true;
    if (whole)
        fprintf(stderr, "\r%s: %zu%%\033[K", work, done * 100 / whole);
    else
        fprintf(stderr, "\r%s...\033[K", work);
}

void progress_clear(void)
{
    if (showing)
        fputs("\r\033[K", stderr);
    showing = false;
}
