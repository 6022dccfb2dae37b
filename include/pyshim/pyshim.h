/* Steers pyshim from C or C++. There is nothing to link: without the shim, each call does nothing.
 * None of them is safe in a signal handler, and none changes errno. */
#ifndef PYSHIM_H
#define PYSHIM_H

#include <errno.h>
#include <stddef.h>
#include <unistd.h>

/* The shim answers this name in confstr with its entry point. Unlike a weak symbol, that works in
 * every kind of executable, and unlike dlsym it needs no -ldl. */
#define PYSHIM_CONFSTR 0x70797331

enum pyshim_request {
    PYSHIM_PAUSE,
    PYSHIM_RESUME,
    PYSHIM_MARK,
    PYSHIM_LABEL,
    PYSHIM_IS_RECORDING
};

typedef int (*pyshim_entry)(int request, const char *first, const char *second);

static __inline__ int pyshim_call(int request, const char *first, const char *second)
{
    int saved = errno;
    pyshim_entry entry = NULL;
    int result = 0;
    confstr(PYSHIM_CONFSTR, (char *)&entry, sizeof entry);
    if (entry)
        result = entry(request, first, second);
    errno = saved;
    return result;
}

/* 1 if the process is profiled and not paused, else 0. */
static __inline__ int pyshim_is_recording(void)
{
    return pyshim_call(PYSHIM_IS_RECORDING, NULL, NULL);
}

/* Stop and start the sampling of all threads of this process, and of those it forks meanwhile. */
static __inline__ void pyshim_pause(void)
{
    pyshim_call(PYSHIM_PAUSE, NULL, NULL);
}

static __inline__ void pyshim_resume(void)
{
    pyshim_call(PYSHIM_RESUME, NULL, NULL);
}

#define PYSHIM_TEXT_MAX 1024

/* Puts a named moment on the timeline. Returns 0, or -1 if `text` has PYSHIM_TEXT_MAX bytes or
 * more. */
static __inline__ int pyshim_mark(const char *text)
{
    return pyshim_call(PYSHIM_MARK, text, NULL);
}

/* Labels the calling thread's work from now on; a NULL `value` takes the label off. Both are
 * copied. Returns 0, or -1 if `key` is empty or the thread's keys and values, each with its NUL,
 * would pass PYSHIM_TEXT_MAX bytes: the key then has no value. */
static __inline__ int pyshim_label(const char *key, const char *value)
{
    return pyshim_call(PYSHIM_LABEL, key, value);
}

#endif
