// A C++ program that embeds Python, takes its command line, and gives it the module `engine`.
#include <Python.h>

#include <map>
#include <regex>
#include <string>

static PyObject *count_words(PyObject *, PyObject *argument)
{
    const char *text = PyUnicode_AsUTF8(argument);
    if (!text)
        return nullptr;
    std::map<std::string, int> counts;
    std::regex word("[a-z]+|[0-9]+");
    for (std::cregex_iterator match(text, text + strlen(text), word), end; match != end; ++match)
        counts[match->str()]++;
    return PyLong_FromSize_t(counts.size());
}

static PyMethodDef methods[] = {{"count_words", count_words, METH_O, nullptr}, {}};
static PyModuleDef engine = {PyModuleDef_HEAD_INIT, "engine", nullptr, -1, methods};

// Weak, since the benchmark links this file many times over to get large debug information.
__attribute__((weak)) int main(int argc, char **argv)
{
    PyImport_AppendInittab("engine", [] { return PyModule_Create(&engine); });
    return Py_BytesMain(argc, argv);
}
