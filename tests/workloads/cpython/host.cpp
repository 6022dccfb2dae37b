/* Embeds Python in the way that its first argument names, and runs the scripts that follow. */
#include <Python.h>

#include <string>
#include <thread>

#include "engine.hpp"

extern "C" __attribute__((weak)) PyObject *PyInit_engine();

static volatile int failures;

#define FRAME extern "C" __attribute__((noinline)) void

FRAME run_script(const char *path)
{
    failures = failures + (PyRun_SimpleFileExFlags(fopen(path, "r"), path, 1, nullptr) != 0);
}

FRAME prepare(void)
{
    Engine().crunch(0.05);
    failures = failures + 0;
}

FRAME enter_from_thread(const char *path)
{
    prepare();
    PyGILState_STATE state = PyGILState_Ensure();
    run_script(path);
    PyGILState_Release(state);
    prepare();
}

extern "C" PyObject *in_subinterpreter(PyObject *, PyObject *argument)
{
    std::string path = PyUnicode_AsUTF8(argument);
    PyThreadState *outer = PyThreadState_Get();
    PyThreadState *inner = Py_NewInterpreter();
    run_script(path.c_str());
    Py_EndInterpreter(inner);
    PyThreadState_Swap(outer);
    Py_RETURN_NONE;
}

static void offer_subinterpreters()
{
    static PyMethodDef method = {"in_subinterpreter", in_subinterpreter, METH_O};
    PyObject *function = PyCFunction_New(&method, nullptr);
    /* Naming the type gives a program that is not position-independent its own copy of it. */
    failures = failures + PyCode_Check(function);
    PyModule_AddObject(PyImport_AddModule("__main__"), method.ml_name, function);
}

int main(int count, char **arguments)
{
    bool uses_threads = std::string(arguments[1]) == "thread";
    if (PyInit_engine)
        PyImport_AppendInittab("engine", PyInit_engine);
    prepare();
    for (int i = 2; i < count; i++) {
        Py_Initialize();
        offer_subinterpreters();
        if (uses_threads) {
            PyThreadState *state = PyEval_SaveThread();
            std::thread(enter_from_thread, arguments[i]).join();
            PyEval_RestoreThread(state);
        } else {
            run_script(arguments[i]);
        }
        Py_Finalize();
        prepare();
    }
    return failures;
}
