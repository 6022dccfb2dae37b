#include "analysis/pools.h"

#include <fnmatch.h>
#include <sys/param.h>

#include "analysis/metric.h"
#include "base/containers.h"
#include "base/index.h"

/* Without --wall, a caller that waits for the pool leaves no sample, so it is taken to stay in the
 * library until its next one. It may as well have left and gone to sleep: after this long, it no
 * longer casts doubt on a caller that is seen there. */
#define DOUBT_NS 500000000

// clang-format off
static const char *const libraries[] = {
    "lib*openblas*", "libblas.so*", "libblis*", "libflexiblas*", "libmkl_*", "libgomp*", "libomp*",
    "libiomp*", "libtbb*",
};
static const char *const starters[] = {"libc.so*", "libc-2*", "libpthread[.-]*"};
// clang-format on

static bool is_named(const struct profile *profile, module_id module, const char *const *globs,
                     size_t count)
{
    const char *name = lbasename(profile->strings[profile->modules[module].path]);
    for (size_t i = 0; i < count; i++)
        if (fnmatch(globs[i], name, 0) == 0)
            return true;
    return false;
}

static bool is_library(const struct profile *profile, module_id module)
{
    return is_named(profile, module, libraries, ARRAY_SIZE(libraries));
}

static bool is_starter(const struct profile *profile, module_id module)
{
    return profile->modules[module].flags & MODULE_SHIM ||
           is_named(profile, module, starters, ARRAY_SIZE(starters));
}

static module_id module_at(const struct profile *profile, stack_id stack)
{
    return profile->frames[profile->stacks[stack].frame].module;
}

module_id pools_library_of(const struct profile *profile, stack_id stack)
{
    module_id first = 0;
    for (module_id last = 0; stack; stack = profile->stacks[stack].parent) {
        module_id module = module_at(profile, stack);
        if (!module && profile_function_at(profile, stack)->kind == FUNCTION_PYTHON)
            return 0;
        if (module && module != last && !is_starter(profile, module))
            first = module;
        last = module;
    }
    return first && is_library(profile, first) ? first : 0;
}

/* What a stack says, worked out from its parent's. */
struct place_in_pool {
    stack_id python;   /* up to its last Python frame; 0 if it has none */
    module_id first;   /* beyond the start of the thread */
    uint32_t has_pool; /* a bit for each pool library below the last Python frame */
};

/* A time during which one thread was in pool libraries for one Python stack. */
struct call {
    process_id process;
    stack_id python;
    uint32_t libraries;
    int64_t start_ns, seen_ns, end_ns; /* seen_ns is of its last sample */
};

/* A sample of a thread that may be a caller, or of a worker. */
struct moment {
    uint32_t owner; /* its thread; then, for a worker's, its process */
    uint32_t event;
    int64_t time_ns;
};

struct charger {
    struct profile *profile;
    uint32_t *bits; /* by module: its bit if it is a pool library */
    struct place_in_pool *places;
    struct call *calls;
    struct graft *grafts;
    struct index graft_index;
    stack_id *path;
};

struct graft {
    stack_id python, stack;
    stack_id grafted;
};

/* Returns whether the profile has any pool library. */
static bool find_libraries(struct charger *charger)
{
    const struct profile *profile = charger->profile;
    unsigned count = 0;
    charger->bits = xcalloc(arrlenu(profile->modules), sizeof *charger->bits);
    for (module_id i = 1; i < arrlenu(profile->modules); i++)
        charger->bits[i] = is_library(profile, i) ? 1U << count++ % 32 : 0;
    return count > 0;
}

static void find_places(struct charger *charger)
{
    const struct profile *profile = charger->profile;
    bool *starts = xcalloc(arrlenu(profile->modules), sizeof *starts);
    for (module_id i = 0; i < arrlenu(profile->modules); i++)
        starts[i] = !i || is_starter(profile, i);
    charger->places = xcalloc(arrlenu(profile->stacks), sizeof *charger->places);
    for (stack_id i = 1; i < arrlenu(profile->stacks); i++) {
        struct place_in_pool place = charger->places[profile->stacks[i].parent];
        module_id module = module_at(profile, i);
        if (!module && profile_function_at(profile, i)->kind == FUNCTION_PYTHON)
            place = (struct place_in_pool){.python = i};
        place.first = place.first || starts[module] ? place.first : module;
        place.has_pool |= charger->bits[module];
        charger->places[i] = place;
    }
    free(starts);
}

static int compare_moments(const void *left, const void *right)
{
    const struct moment *a = left, *b = right;
    if (a->owner != b->owner)
        return a->owner < b->owner ? -1 : 1;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static int compare_calls(const void *left, const void *right)
{
    const struct call *a = left, *b = right;
    return compare_moments(&(struct moment){a->process, 0, a->start_ns},
                           &(struct moment){b->process, 0, b->start_ns});
}

/* The samples that have Python frames by thread, or else those of workers by process. */
static struct moment *list_moments(const struct charger *charger, bool of_callers)
{
    const struct profile *profile = charger->profile;
    uint32_t kinds = metrics[of_callers ? METRIC_WALL : METRIC_CPU].kinds;
    struct moment *moments = NULL;
    for (uint32_t i = 0; i < arrlenu(profile->events); i++) {
        const struct event *event = &profile->events[i];
        const struct place_in_pool *place = &charger->places[event->stack];
        uint32_t owner = of_callers ? event->thread : profile->threads[event->thread].process;
        if (kinds & KIND_BIT(event->kind) && event->time_ns > 0 && event->value >= 0 &&
            event->time_ns < INT64_MAX / 2 &&
            (of_callers ? place->python != 0 : !place->python && charger->bits[place->first]))
            arrput(moments, ((struct moment){owner, i, event->time_ns}));
    }
    if (moments)
        qsort(moments, arrlenu(moments), sizeof *moments, compare_moments);
    return moments;
}

/* An OpenMP region's caller runs the extension's code too, under the runtime's frame. */
static void find_calls(struct charger *charger)
{
    const struct profile *profile = charger->profile;
    struct moment *moments = list_moments(charger, true);
    bool is_open = false;
    for (size_t i = 0; i < arrlenu(moments); i++) {
        const struct event *event = &profile->events[moments[i].event];
        const struct place_in_pool *place = &charger->places[event->stack];
        const struct thread *thread = &profile->threads[event->thread];
        struct call call = {thread->process, place->python,
                            place->has_pool, event->time_ns - event->value,
                            event->time_ns,  thread->end_ns ?: INT64_MAX};
        if (is_open && moments[i - 1].owner == moments[i].owner) {
            struct call *last = &arrlast(charger->calls);
            if (last->python == call.python) {
                last->libraries |= call.libraries;
                last->seen_ns = call.seen_ns;
                continue;
            }
            last->end_ns = MAX(call.start_ns, last->seen_ns);
            call.start_ns = last->end_ns + 1;
        }
        is_open = call.libraries != 0;
        if (is_open)
            arrput(charger->calls, call);
    }
    arrfree(moments);
    if (charger->calls)
        qsort(charger->calls, arrlenu(charger->calls), sizeof *charger->calls, compare_calls);
}

static stack_id graft(struct charger *charger, stack_id python, stack_id stack)
{
    struct profile *profile = charger->profile;
    uint32_t id = INDEX_INTERN(&charger->graft_index, charger->grafts,
                               ((struct graft){python, stack, 0}), offsetof(struct graft, grafted));
    if (charger->grafts[id].grafted)
        return charger->grafts[id].grafted;
    for (; charger->places[stack].first; stack = profile->stacks[stack].parent)
        arrput(charger->path, profile->stacks[stack].frame);
    stack = profile_stack(profile, python, profile_marker(profile, MARKER_POOL));
    while (arrlen(charger->path))
        stack = profile_stack(profile, stack, arrpop(charger->path));
    return charger->grafts[id].grafted = stack;
}

/* Drops the calls that have ended. Returns the Python stack of those in `library` if they agree. */
static stack_id sole_caller(struct call **open, const struct moment *moment, uint32_t library)
{
    struct {
        stack_id python;
        bool disagree;
    } found[2] = {0}; /* by whether they were seen lately */
    for (size_t i = arrlenu(*open); i-- > 0;) {
        struct call call = (*open)[i];
        bool is_recent = call.seen_ns + DOUBT_NS > moment->time_ns;
        if (call.process != moment->owner || call.end_ns < moment->time_ns) {
            arrdelswap(*open, i);
        } else if (call.libraries & library) {
            found[is_recent].disagree |=
                found[is_recent].python && found[is_recent].python != call.python;
            found[is_recent].python = call.python;
        }
    }
    bool is_recent = found[true].python != 0;
    return found[is_recent].disagree ? 0 : found[is_recent].python;
}

static void charge_workers(struct charger *charger)
{
    struct moment *moments = list_moments(charger, false);
    struct call *open = NULL;
    size_t next = 0;
    for (const struct moment *moment = moments; moment < moments + arrlen(moments); moment++) {
        struct call now = {.process = moment->owner, .start_ns = moment->time_ns};
        for (; next < arrlenu(charger->calls) && compare_calls(&charger->calls[next], &now) <= 0;
             next++)
            arrput(open, charger->calls[next]);
        struct event *event = &charger->profile->events[moment->event];
        stack_id python =
            sole_caller(&open, moment, charger->bits[charger->places[event->stack].first]);
        if (python)
            event->stack = graft(charger, python, event->stack);
    }
    arrfree(open);
    arrfree(moments);
}

void pools_charge(struct profile *profile)
{
    struct charger charger = {.profile = profile};
    if (find_libraries(&charger)) {
        arrput(charger.grafts, (struct graft){0});
        find_places(&charger);
        find_calls(&charger);
        charge_workers(&charger);
    }
    free(charger.bits);
    free(charger.places);
    arrfree(charger.calls);
    arrfree(charger.grafts);
    arrfree(charger.path);
    index_free(&charger.graft_index);
}
