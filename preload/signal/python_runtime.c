#include "signal/python_runtime.h"

#include "signal/guard.h"
#include "signal/python_code.h"
#include "signal/python_object.h"
#include "signal/python_symbol.h"
#include "signal/state.h"

#define FREE_THREADED_TYPE_OFFSET 24

/* PyMemberDef, which is part of the stable ABI. */
struct member {
    const char *name;
    int type;
    ptrdiff_t offset;
    int flags;
    const char *doc;
};

static _Atomic bool was_seen;

static struct python_symbol look_up(const char *name)
{
    return python_symbol_find(shim.modules.loader->r_map, name);
}

/* Before 3.11 only a formatted string has the version, but each minor brought a new function. */
static uint32_t find_version(void)
{
    static const char novelties[][28] = {"PyContext_New", "PyCode_NewWithPosOnlyArgs",
                                         "PyCMethod_New", "PyIter_Send"};
    uintptr_t variable = look_up("Py_Version").address;
    if (variable)
        return (uint32_t)peek_word(variable, 0);
    uint32_t known = 0;
    while (known < sizeof novelties / sizeof *novelties && look_up(novelties[known]).address)
        known++;
    return known ? 3U << 24 | (6 + known) << 16 : 0;
}

static bool has_member(const struct python_runtime *runtime, const char *name, ptrdiff_t offset)
{
    const struct member *member =
        (const struct member *)peek_word(runtime->code_type, runtime->layout.type_members);
    for (int left = 64; left && member->name; left--, member++)
        if (python_word_is(member->name, name))
            return member->offset == offset;
    return false;
}

/* Compares the layout with what the interpreter says of itself. */
static bool layout_agrees(const struct python_runtime *runtime, uintptr_t type_type)
{
    const struct python_layout *layout = &runtime->layout;
    uintptr_t published = runtime->runtime_start;
    for (int i = 0; i < LAYOUT_PUBLISHED_MAX && layout->published[i].at; i++)
        if (peek_word(published, layout->published[i].at) != (uintptr_t)layout->published[i].value)
            return false;
    return peek_word(runtime->code_type, layout->object_type) == type_type &&
           has_member(runtime, layout->minor >= 11 ? "co_qualname" : "co_name",
                      layout->code_name) &&
           has_member(runtime, "co_filename", layout->code_file) &&
           has_member(runtime, "co_firstlineno", layout->code_first_line) &&
           has_member(runtime, layout->minor >= 10 ? "co_linetable" : "co_lnotab",
                      layout->code_lines);
}

static bool find_accessor(python_accessor *accessor, const char *name)
{
    *accessor = (python_accessor)look_up(name).address;
    return *accessor;
}

static bool find_functions(struct python_runtime *runtime, bool is_in_program)
{
    /* From 3.15 on this one reads a thread-local variable: in a library, through the loader. */
    if (runtime->layout.minor < 15 || is_in_program)
        find_accessor(&runtime->own_state, "PyGILState_GetThisThreadState");
    if (!runtime->layout.state_status &&
        !find_accessor(&runtime->gil_holder, "_PyThreadState_UncheckedGet"))
        return false;
    return find_accessor(&runtime->is_initialized, "Py_IsInitialized") &&
           find_accessor(&runtime->first_interpreter, "PyInterpreterState_Head") &&
           find_accessor(&runtime->next_interpreter, "PyInterpreterState_Next") &&
           find_accessor(&runtime->first_state, "PyInterpreterState_ThreadHead") &&
           find_accessor(&runtime->next_state, "PyThreadState_Next");
}

static void publish(const struct python_runtime *runtime)
{
    struct wire_interpreter *interpreter = &shim.shared->interpreter;
    interpreter->free_threaded = runtime->layout.free_threaded;
    interpreter->eval_start = runtime->eval_start;
    interpreter->eval_end = runtime->eval_end;
    interpreter->runtime_start = runtime->runtime_start;
    interpreter->runtime_end = runtime->runtime_end;
    /* Start-up may have learnt the micro version as well. */
    if (wire_minor(interpreter->version) != wire_minor(runtime->version))
        interpreter->version = runtime->version;
}

static void find(void *argument)
{
    struct python_runtime *runtime = argument;
    uintptr_t type_type = look_up("PyType_Type").address;
    if (!type_type || !look_up("Py_GetVersion").address)
        return;
    runtime->finding = PYTHON_UNKNOWN;
    runtime->version = find_version();
    bool free_threaded = peek_word(type_type, FREE_THREADED_TYPE_OFFSET) == type_type;
    const struct python_layout *layout = python_layout_for(runtime->version, free_threaded);
    if (!layout)
        return;

    runtime->finding = PYTHON_MISMATCH;
    runtime->layout = *layout;
    runtime->code_type = look_up("PyCode_Type").address;
    runtime->bytes_type = look_up("PyBytes_Type").address;
    struct python_symbol eval = look_up(PYTHON_EVAL_SYMBOL);
    runtime->eval_start = eval.address;
    runtime->eval_end = eval.address + eval.size;
    struct python_symbol state = look_up("_PyRuntime");
    runtime->runtime_start = state.address;
    runtime->runtime_end = state.address + state.size;
    if (!layout_agrees(runtime, type_type) ||
        !find_functions(runtime, eval.object == shim.modules.loader->r_map))
        return;
    /* The loader fills in addresses of symbols, such as the one that layout_agrees found in the
     * code type, after relative ones, such as its destructor. */
    python_code_watch(runtime);
    publish(runtime);
    runtime->finding = PYTHON_READY;
}

void python_runtime_find(struct python_runtime *runtime)
{
    runtime->finding = PYTHON_ABSENT;
    runtime->own_state = NULL;
    guard_run(find, runtime);
    was_seen = runtime->finding != PYTHON_ABSENT;
}

bool python_runtime_was_seen(void)
{
    return was_seen;
}
