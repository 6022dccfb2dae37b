/* An extension module whose native frames the tests look for between Python's. */
#include <Python.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define TRAP_FLAG 0x100

static PyObject *chain_call(PyObject *module, PyObject *function)
{
    PyObject *volatile result = PyObject_CallObject(function, NULL);
    return result;
}

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static PyObject *chain_spin(PyObject *module, PyObject *seconds)
{
    for (double end = cpu_seconds() + PyFloat_AsDouble(seconds); cpu_seconds() < end;)
        for (volatile int i = 0; i < 20000; i++)
            continue;
    Py_RETURN_NONE;
}

static PyObject *chain_spin_released(PyObject *module, PyObject *seconds)
{
    double end = cpu_seconds() + PyFloat_AsDouble(seconds);
    PyThreadState *state = PyEval_SaveThread();
    while (cpu_seconds() < end)
        for (volatile int i = 0; i < 20000; i++)
            continue;
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static PyObject *chain_repeat(PyObject *module, PyObject *arguments)
{
    PyObject *function;
    long count;
    if (!PyArg_ParseTuple(arguments, "Ol", &function, &count))
        return NULL;
    while (count--)
        Py_XDECREF(PyObject_CallObject(function, NULL));
    Py_RETURN_NONE;
}

static long steps;

/* Queues the signal of a perf clock. It stays blocked until this handler returns, so the sample
 * sees the stepped instruction. The calls are raw, since the shim hides its signal from libc's. */
static void sample_this_step(int number)
{
    uint64_t mask = 1 << (SIGURG - 1);
    siginfo_t info = {.si_signo = SIGURG, .si_code = POLL_IN};
    if (++steps % 200 == 0)
        usleep(200);
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &mask, NULL, sizeof mask);
    syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), SIGURG, &info);
}

__attribute__((noinline)) static void toggle_stepping(void)
{
    __asm__ volatile("pushf; .cfi_adjust_cfa_offset 8; xorq %0, (%%rsp);"
                     "popf; .cfi_adjust_cfa_offset -8"
                     :
                     : "i"(TRAP_FLAG)
                     : "memory", "cc");
}

/* Calls a function with a sample after each machine instruction, and returns their number. */
static PyObject *chain_step(PyObject *module, PyObject *function)
{
    signal(SIGTRAP, sample_this_step);
    toggle_stepping();
    PyObject *result = PyObject_CallObject(function, NULL);
    toggle_stepping();
    return result ? PyLong_FromLong(steps) : NULL;
}

/* The interpreter's own line for each instruction, as 32-bit integers. */
static PyObject *chain_lines(PyObject *module, PyObject *arguments)
{
    PyCodeObject *code;
    int count;
    if (!PyArg_ParseTuple(arguments, "Oi", &code, &count))
        return NULL;
    PyObject *lines = PyBytes_FromStringAndSize(NULL, count * sizeof(int32_t));
    for (int i = 0; i < count; i++)
        ((int32_t *)PyBytes_AsString(lines))[i] = PyCode_Addr2Line(code, 2 * i);
    return lines;
}

static PyMethodDef methods[] = {
    {"call", chain_call, METH_O},
    {"spin", chain_spin, METH_O},
    {"spin_released", chain_spin_released, METH_O},
    {"repeat", chain_repeat, METH_VARARGS},
    {"step", chain_step, METH_O},
    {"lines", chain_lines, METH_VARARGS},
    {NULL},
};

static PyModuleDef_Slot slots[] = {
#ifdef Py_mod_gil
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "chain", .m_methods = methods,
                                 .m_slots = slots};

PyMODINIT_FUNC PyInit_chain(void)
{
    return PyModuleDef_Init(&definition);
}
