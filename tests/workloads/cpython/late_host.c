/* For each library, home and script that it is given: loads libpython with RTLD_LOCAL, runs the
 * script, and unloads it. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((noinline)) static void prepare(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

int main(int count, char **arguments)
{
    for (char **word = arguments + 1; *word; word += 3) {
        prepare();
        void *library = dlopen(word[0], RTLD_LAZY | RTLD_LOCAL);
        setenv("PYTHONHOME", word[1], 1);
        void (*initialize)(void) = dlsym(library, "Py_Initialize");
        int (*run)(FILE *, const char *) = dlsym(library, "PyRun_SimpleFile");
        void (*finalize)(void) = dlsym(library, "Py_Finalize");
        initialize();
        if (run(fopen(word[2], "r"), word[2]))
            return 1;
        finalize();
        dlclose(library);
    }
    prepare();
    return 0;
}
