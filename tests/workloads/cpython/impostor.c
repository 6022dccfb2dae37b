/* Exports what a CPython of the version 3.MINOR does, but is laid out like none. As a program it
 * spins; as a library it serves late_host.c. */
#include <time.h>

#define TEXT(version) #version
#define QUOTED(version) TEXT(version)

const unsigned long Py_Version = 3 << 24 | MINOR << 16 | 0xf0;
void *PyType_Type[128], *PyCode_Type[128], *_PyRuntime[256];

const char *Py_GetVersion(void)
{
    return "3." QUOTED(MINOR) ".0 (impostor)";
}

void _PyEval_EvalFrameDefault(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

int main(void)
{
    _PyEval_EvalFrameDefault();
    return 0;
}

int Py_Initialize(void) __attribute__((alias("main")));
int PyRun_SimpleFile(void) __attribute__((alias("main")));
int Py_Finalize(void) __attribute__((alias("main")));
