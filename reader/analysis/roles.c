#include "analysis/roles.h"

#include <fnmatch.h>

#include "base/containers.h"
#include "base/text.h"

/* Each list is one of globs, ended by NULL. */

static const char *const evaluation[] = {"_PyEval_EvalFrameDefault", "_TAIL_CALL_*", NULL};

// clang-format off
static const char *const plumbing[] = {
    /* Calls */
    "*[vV]ectorcall*", "*PyObject_*Call*", "_PyObject_MakeTpCall", "_PyObject_GetMethod*",
    "*PyCFunction_*Call*", "_PyFunction_FastCall*", "_PyMethodDe*_*FastCall*", "PyEval_Call*",
    "_Py_*Call*_StackRef*", "_PyCall*_StackRef*", "_Py_CheckFunctionResult", "cfunction_*",
    "call_function", "do_call_core", "trace_call_function", "function_code_fastcall",
    "method_call", "function_call", "object_vacall", "callmethod", "call_method", "call_unbound*",
    "call_attribute", "type_call", "slot_*", "wrap_*", "wrapper_call", "wrapperdescr_*call",
    "partial_call", "partial_fastcall", "*_PyStack_UnpackDict*",
    /* Frames */
    "PyEval_Eval*", "_PyEval_Eval*", "_PyEval_Vector", "_PyEval_Frame*", "_PyEvalFrame*",
    "_PyFrame_*", "_PyThreadState_P*Frame", "initialize_locals", "clear_thread_frame",
    "py_trampoline_evaluator", "builtin_exec", "builtin_exec_impl", "builtin_eval",
    "builtin_eval_impl", "builtin___build_class__",
    /* Generators and tasks */
    "gen_send*", "gen_iternext", "gen_throw", "_gen_throw", "_PyGen_Send", "PyGen_am_send",
    "PyIter_Send", "async_gen_asend_*", "context_run",
    /* The start of the program and of a thread */
    "Py_BytesMain", "Py_Main", "_Py_UnixMain", "Py_RunMain", "pymain_*", "*PyRun_*", "pyrun_*",
    "run_mod", "run_eval_code_obj", "run_pyc_file", "t_bootstrap", "thread_run", "pythread_wrapper",
    NULL};

static const char *const dispatch[] = {
    "PyNumber_*", "binary_op*", "binary_iop*", "ternary_op", "*PyObject_*Attr*", "PyObject_*Item",
    "PyObject_RichCompare*", "do_richcompare", "PyObject_IsTrue", "PyObject_GetIter",
    "PyObject_Size", "PyObject_Hash", "PyIter_Next", "iternext", "PySequence_*Item",
    "PySequence_Contains", "property_descr_*", "getset_?et", "_Py_Dealloc", "subtype_dealloc",
    "_Py_slot_*", "_start", NULL};

static const char *const imports[] = {
    "*PyImport_*", "import_*", "_PyEval_Import*", "builtin___import__*", "_imp_*",
    "PyModule_ExecDef", "exec_builtin_or_dynamic", NULL};

static const char *const import_files[] = {
    "<frozen importlib*", "<frozen zipimport>", "*/importlib/_bootstrap*.py", NULL};

/* The functions of those files that are known to import. */
static const char *const importers[] = {
    "_find_and_load", "_gcd_import", "_handle_fromlist", "_load", "_exec", "*_module",
    "module_from_spec", "_install*", "<module>", NULL};

static const char *const interpreter_files[] = {
    "*Objects/*", "*Python/*", "*Modules/*", "*Include/*", "*Parser/*", "*/include/python3*", NULL};

static const char *const system_modules[] = {
    "libc.so*", "libc-2*", "libpthread[.-]*", "libm.so*", "libm-2*", "libdl[.-]*", "ld-*",
    "libstdc++*", "libgcc_s*", "libjemalloc*", "libtcmalloc*", "*vdso*", NULL};

static const char *const invokers[] = {
    "std::__invoke*", "__invoke*", "std::invoke*", "std::_Function_handler*", "std::function<*",
    "boost::function*", "boost::detail::function::*", "boost::_bi::*", "boost::_mfi::*", NULL};

static const char *const allocators[] = {
    "*PyMem_*lloc", "*PyObject_*lloc*", "*PyObject_*New", "*PyObject_*NewVar", "*PyType_*Alloc*",
    "gc_alloc", "PyDataMem_*", "malloc", "calloc", "realloc", "__libc_*alloc", "operator new*",
    "*new_allocator<*", "std::allocator*", "*::_M_allocate", NULL};

static const struct glue {
    const char *marker;
    const char *names[8], *modules[3], *file;
} glues[] = {
    {"[pybind11]", {"pybind11::*"}, {NULL}, "/include/pybind11/"},
    {"[Boost.Python]", {"boost::python::*"}, {"libboost_python*"}, "/boost/python/"},
    {"[nanobind]", {"nanobind::*"}, {"libnanobind*"}, "/nanobind/"},
    {"[Cython]", {"__Pyx_*", "__pyx_tp_*", "__pyx_fused_cpdef*"}, {NULL}, NULL},
    {"[ctypes]", {"PyCFuncPtr_call", "_ctypes_callproc", "_call_function_pointer",
                  "_CallPythonObject", "closure_fcn"}, {"_ctypes.*"}, NULL},
    {"[cffi]", {NULL}, {"_cffi_backend.*"}, NULL},
    {"[libffi]", {"ffi_call*", "ffi_closure_*"}, {"libffi[.-]*"}, NULL},
};
// clang-format on

static bool matches(const char *const *globs, const char *text)
{
    for (; *globs; globs++)
        if ((**globs == '*' || **globs == *text) && fnmatch(*globs, text, 0) == 0)
            return true;
    return false;
}

/* python3.13t and libpython3.so, unlike a host that has the interpreter linked in. */
static bool is_stock_python(const struct role_frame *frame)
{
    const char *name = frame->module_name;
    if (!(frame->module->flags & MODULE_PROGRAM))
        return (frame->module->flags & MODULE_INTERPRETER) && text_starts_with(name, "libpython");
    if (!text_starts_with(name, "python"))
        return false;
    name += strlen("python");
    return name[strspn(name, "0123456789.dmt")] == '\0';
}

static bool is_host_function(const struct role_frame *frame)
{
    if (strpbrk(frame->name, ":(") || strcmp(frame->name, "main") == 0)
        return true;
    return *frame->file && !matches(interpreter_files, frame->file);
}

static enum role interpreter_role(const char *name)
{
    if (matches(evaluation, name))
        return ROLE_EVALUATION;
    if (matches(imports, name))
        return ROLE_IMPORT;
    if (matches(plumbing, name) || strcmp(name, "main") == 0)
        return ROLE_PLUMBING;
    return !*name || matches(dispatch, name) ? ROLE_DISPATCH : ROLE_BUILTIN;
}

static const char *find_glue(const struct role_frame *frame)
{
    for (const struct glue *glue = glues; glue < glues + ARRAY_SIZE(glues); glue++)
        if (matches(glue->names, frame->short_name) || matches(glue->modules, frame->module_name) ||
            (glue->file && strstr(frame->file, glue->file)))
            return glue->marker;
    return NULL;
}

static enum role native_role(const struct role_frame *frame, const char **marker)
{
    if (frame->module->flags & MODULE_SHIM)
        return ROLE_SHIM;
    *marker = find_glue(frame);
    if (*marker)
        return ROLE_GLUE;
    if (is_stock_python(frame))
        return interpreter_role(frame->short_name);
    if (frame->module->flags & MODULE_INTERPRETER) {
        if (!*frame->name)
            return ROLE_STRIPPED_HOST;
        if (!is_host_function(frame))
            return interpreter_role(frame->short_name);
    }
    if (matches(system_modules, frame->module_name) || strcmp(frame->name, "_start") == 0)
        return ROLE_SYSTEM;

    return matches(invokers, frame->short_name) ? ROLE_INVOKER : ROLE_WORK;
}

static enum role python_role(const struct role_frame *frame)
{
    if (!matches(import_files, frame->file))
        return ROLE_PYTHON;
    return matches(importers, frame->name) ? ROLE_IMPORT : ROLE_LOADER;
}

enum role role_find(const struct role_frame *frame, const char **marker)
{
    if (frame->kind == FUNCTION_NATIVE)
        return native_role(frame, marker);
    if (frame->kind == FUNCTION_PYTHON)
        return python_role(frame);
    return strcmp(frame->name, MARKER_KERNEL) == 0 ? ROLE_KERNEL : ROLE_MARKER;
}

bool role_is_interpreter(enum role role)
{
    return role == ROLE_BUILTIN || role == ROLE_DISPATCH || role == ROLE_PLUMBING ||
           role == ROLE_EVALUATION || role == ROLE_IMPORT || role == ROLE_STRIPPED_HOST;
}

unsigned role_traits(const struct role_frame *frame)
{
    static const char *const bodies[] = {"__pyx_pf_*", "__pyx_f_*", "*_impl", "*_impl.*", NULL};
    if (frame->kind != FUNCTION_NATIVE)
        return 0;
    bool standard =
        text_starts_with(frame->short_name, "std::") || strstr(frame->file, "/include/c++/");
    return (matches(bodies, frame->name) ? TRAIT_BODY : 0) | (standard ? TRAIT_STANDARD : 0) |
           (matches(allocators, frame->short_name) ? TRAIT_ALLOCATOR : 0);
}
