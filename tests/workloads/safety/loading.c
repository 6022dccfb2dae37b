/* The loader, the unwinder and malloc. plugin.cpp is both linked in and built as plugin.so. */
#include "case.h"

#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

long plugin_throw(void);
long plugin_exit_thread(void);
typedef long plugin_call(void (*)(double), double);

long hazard_exceptions(double ms)
{
    long failures = 0;
    FOR_MS (ms)
        failures += plugin_throw() != 10;
    return failures;
}

CASE(unwinds_through_destructors)
{
    SHOW(hazard_exceptions(100));
    for (int i = 0; i < 50; i++)
        SHOW(plugin_exit_thread());
    const char *names[] = {"_Unwind_RaiseException",
                           "_Unwind_Resume",
                           "_Unwind_ForcedUnwind",
                           "_Unwind_Backtrace",
                           "_Unwind_Find_FDE",
                           "backtrace",
                           "dlopen"};
    for (int i = 0; i < 7; i++) {
        Dl_info owner;
        dladdr(dlsym(RTLD_DEFAULT, names[i]), &owner);
        dprintf(1, "%s is in %s\n", names[i], owner.dli_fname);
    }
}

CASE(loads_a_plugin_through_its_runpath)
{
    void *plugin = dlopen("plugin.so", RTLD_NOW);
    SHOW(((plugin_call *)dlsym(plugin, "plugin_call"))(burn, 60));
}

static int visit(struct dl_phdr_info *module, size_t size, void *unused)
{
    return 0;
}

long hazard_loader(double ms)
{
    long failures = 0;
    FOR_MS (ms) {
        void *plugin = dlopen("plugin.so", RTLD_NOW);
        failures += ((plugin_call *)dlsym(plugin, "plugin_call"))(spin, 0.1) == 1000;
        failures += dl_iterate_phdr(visit, NULL) + !dlsym(RTLD_DEFAULT, "printf");
        failures += dlclose(plugin);
    }
    return failures;
}

long hazard_malloc(double ms)
{
    long failures = 0;
    FOR_MS (ms) {
        for (size_t size = 1024; size < 1 << 22; size += size / 8) {
            void *volatile block = malloc(size);
            failures += !block;
            free(block);
        }
    }
    return failures;
}

static void *take_every_lock(void *unused)
{
    long failures = 0;
    for (int i = 0; i < 20; i++)
        failures += hazard_exceptions(2) + hazard_loader(2) + hazard_malloc(2);
    return (void *)failures;
}

CASE(holds_the_locks_of_the_loader_and_malloc)
{
    pthread_t threads[4];
    mallopt(M_ARENA_MAX, 1);
    for (int i = 0; i < 4; i++)
        threads[i] = start(take_every_lock, NULL);
    for (int i = 0; i < 4; i++)
        SHOW(join(threads[i]));
}

static volatile bool done;

/* A thread-local looked up from the handler would make the loader allocate in this thread. */
static void *spin_without_allocating(void *unused)
{
    while (!done)
        spin(1);
    return NULL;
}

CASE(loads_libraries_with_thread_locals)
{
    Dl_info original;
    dladdr(dlsym(dlopen("plugin.so", RTLD_NOW), "plugin_call"), &original);
    pthread_t spinner = start(spin_without_allocating, NULL);
    for (int i = 0; i < 48; i++) {
        char path[32];
        int copy = memfd_create("plugin", 0);
        sendfile(copy, open(original.dli_fname, O_RDONLY), NULL, 1 << 24);
        snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
        ((plugin_call *)dlsym(dlopen(path, RTLD_NOW), "plugin_call"))(burn, 2);
        size_t before = mallinfo2().uordblks;
        usleep(2000);
        SHOW(mallinfo2().uordblks - before);
    }
    done = true;
    join(spinner);
}
