#include "python/interpreter.h"

#include <stdlib.h>
#include <string.h>

#include "notice.h"
#include "pyshim/time.h"
#include "python/unexported.h"
#include "signal/python_symbol.h"
#include "signal/state.h"

#define FINAL_RELEASE 0xf0

/* What start-up has learnt, for a forked child. */
static int64_t image_start_ns;
static uint32_t full_version;

/* Such as "3.9.18 (main, ...". It only formats constants, so it works before Py_Initialize. */
static const char *version_text(void)
{
    uintptr_t function = python_symbol_find(shim.modules.loader->r_map, "Py_GetVersion").address;
    return ((const char *(*)(void))function)();
}

static void find_or_explain(struct python_runtime *runtime)
{
    python_runtime_find(runtime);
    if (runtime->finding != PYTHON_UNKNOWN && runtime->finding != PYTHON_MISMATCH)
        return;
    const char *version = version_text();
    notice_once("Python %.*s %s, so only native stacks are recorded; docs/interpreters.md lists "
                "the supported builds and says how to add one",
                (int)strcspn(version, " "), version,
                runtime->finding == PYTHON_UNKNOWN ? "is a version whose layout is unknown"
                                                   : "is not laid out as its version should be");
}

static uint32_t complete_version(uint32_t version)
{
    if (version & 0xffff)
        return version;
    const char *last_dot = strchr(version_text() + strlen("3."), '.');
    return last_dot ? version | (uint32_t)strtoul(last_dot + 1, NULL, 10) << 8 | FINAL_RELEASE
                    : version;
}

void interpreter_attach(void)
{
    struct wire_interpreter *interpreter = &shim.shared->interpreter;
    struct python_runtime runtime;
    if (image_start_ns) {
        interpreter->image_start_ns = image_start_ns;
        if (python_runtime_was_seen())
            python_runtime_find(&runtime);
    } else {
        interpreter->image_start_ns = image_start_ns = (int64_t)time_now_ns(CLOCK_REALTIME);
        unexported_find();
        find_or_explain(&runtime);
        if (runtime.finding == PYTHON_READY)
            full_version = complete_version(runtime.version);
    }
    if (full_version && wire_minor(full_version) == wire_minor(interpreter->version))
        interpreter->version = full_version;
}

/* The handler cannot say why it refuses an interpreter that was loaded late. */
__attribute__((destructor)) static void explain_at_exit(void)
{
    struct python_runtime runtime;
    if (shim.shared && !shim.shared->interpreter.version && python_runtime_was_seen())
        find_or_explain(&runtime);
}
