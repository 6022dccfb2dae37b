/* The C half of the example: a Python extension module. */
#include <Python.h>

enum {
    MAX_STEPS = 1023
};

static int escape_time(double real, double imaginary)
{
    double x = 0, y = 0;
    int steps = 0;
    for (; steps < MAX_STEPS && x * x + y * y < 4; steps++) {
        double next_x = x * x - y * y + real;
        y = 2 * x * y + imaginary;
        x = next_x;
    }
    return steps;
}

static PyObject *fractal_row(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    double imaginary;
    int width;
    if (!PyArg_ParseTuple(arguments, "di", &imaginary, &width))
        return NULL;
    PyObject *row = PyBytes_FromStringAndSize(NULL, width);
    for (int x = 0; row && x < width; x++)
        PyBytes_AS_STRING(row)[x] = (char)escape_time(3.0 * x / width - 2.1, imaginary);
    return row;
}

static PyMethodDef methods[] = {
    {"row", fractal_row, METH_VARARGS, "The escape times of one row of pixels, modulo 256."},
    {0},
};

static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "fractal", .m_methods = methods};

PyMODINIT_FUNC PyInit_fractal(void)
{
    return PyModule_Create(&module);
}
