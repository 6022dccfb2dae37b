/* The shim's side of pyshim.h. */
#include <string.h>

#include "hooks/hook.h"
#include "process.h"
#include "pyshim/pyshim.h"
#include "roster.h"
#include "signal/sample.h"

_Static_assert(PYSHIM_TEXT_MAX == WIRE_WORDS_MAX, "the header states the wire's limit");

HOOK_REAL(confstr);

static void set_paused(bool is_paused)
{
    if (!process_is_profiled() ||
        !shared_set_paused(shim.shared, is_paused, time_now_ns(CLOCK_PROCESS_CPUTIME_ID)))
        return;
    if (!is_paused)
        roster_wake();
    sample_wake_reader(time_now_ns(CLOCK_MONOTONIC));
}

static int mark(struct thread *thread, const char *text)
{
    size_t size = strnlen(text, WIRE_WORDS_MAX) + 1;
    if (size > WIRE_WORDS_MAX)
        return -1;
    if (process_is_profiled() && !sample_write_words(thread, WIRE_MARK, text, size))
        atomic_fetch_add(&thread->slot->lost, 1);
    return 0;
}

/* Labels reach the ring only with the next sample, so changing them often costs little. */
static int label(struct labels *labels, const char *key, const char *value)
{
    for (char *pair = labels->text, *next; pair < labels->text + labels->size; pair = next) {
        next = strchr(strchr(pair, '\0') + 1, '\0') + 1;
        if (strcmp(pair, key) == 0) {
            memmove(pair, next, (size_t)(labels->text + labels->size - next));
            labels->size -= (uint32_t)(next - pair);
            break;
        }
    }
    labels->has_changed = true;
    if (!value)
        return 0;
    size_t key_size = strlen(key) + 1;
    size_t value_size = strlen(value) + 1;
    if (key_size == 1 || labels->size + key_size + value_size > WIRE_WORDS_MAX)
        return -1;
    memcpy(labels->text + labels->size, key, key_size);
    memcpy(labels->text + labels->size + key_size, value, value_size);
    labels->size += (uint32_t)(key_size + value_size);
    return 0;
}

static int entry(int request, const char *first, const char *second)
{
    struct thread *thread = this_thread;
    if (request == PYSHIM_IS_RECORDING)
        return process_is_profiled() && !atomic_load(&shim.shared->paused);
    if (request == PYSHIM_PAUSE || request == PYSHIM_RESUME) {
        set_paused(request == PYSHIM_PAUSE);
        return 0;
    }
    if (!first || (request != PYSHIM_MARK && request != PYSHIM_LABEL))
        return -1;
    if (!thread || !sample_begin(thread))
        return 0;
    int result =
        request == PYSHIM_MARK ? mark(thread, first) : label(&thread->labels, first, second);
    sample_end(thread);
    return result;
}

HOOK size_t confstr(int name, char *buffer, size_t size)
{
    if (name != PYSHIM_CONFSTR || size != sizeof(pyshim_entry))
        return REAL(confstr)(name, buffer, size);
    process_start();
    memcpy(buffer, &(pyshim_entry){entry}, size);
    return size;
}
