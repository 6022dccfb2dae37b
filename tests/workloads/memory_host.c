/* Loads the libpython of its first argument with RTLD_LOCAL, and runs each further argument in an
 * interpreter of its own. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **words)
{
    void *python = dlopen(words[1], RTLD_NOW | RTLD_LOCAL);
    if (!python)
        return fputs(dlerror(), stderr) >= 0;
    for (int i = 2; i < count; i++) {
        ((void (*)(void))dlsym(python, "Py_Initialize"))();
        if (((int (*)(const char *))dlsym(python, "PyRun_SimpleString"))(words[i]))
            return 1;
        ((void (*)(void))dlsym(python, "Py_Finalize"))();
    }
    return 0;
}
