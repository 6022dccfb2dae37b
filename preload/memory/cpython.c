#include "memory/cpython.h"

#include "bindings.h"
#include "memory/pymem.h"
#include "signal/dispatch.h"
#include "signal/python_object.h"
#include "signal/python_symbol.h"
#include "signal/state.h"

#define PLACE_DEPTH 3

struct interpreter {
    const struct link_map *object;
    _Atomic uint32_t generation; /* of the module list in which it was found, or 0 */
    int (*is_finalizing)(void);
    struct pymem_api pymem;
};

static struct interpreter interpreter;

static void *look_up(const struct link_map *object, const char *name)
{
    return (void *)python_symbol_find(object, name).address;
}

static void find(void *result)
{
    uint32_t generation = atomic_load(&shim.modules.generation);
    struct python_symbol setter =
        python_symbol_find(shim.modules.loader->r_map, "PyMem_SetAllocator");
    const struct link_map *object = setter.object;
    void *is_finalizing = look_up(object, "Py_IsFinalizing");
    is_finalizing = is_finalizing ? is_finalizing : look_up(object, "_Py_IsFinalizing");
    void *name = look_up(object, "_PyMem_GetCurrentAllocatorName");
    struct pymem_api pymem = {name ? name : look_up(object, "_PyMem_GetAllocatorsName"),
                              look_up(object, "PyMem_GetAllocator"), (void *)setter.address, !name};
    if (!is_finalizing || !pymem.name || !pymem.get)
        return;
    /* Threads that race here store the same values. */
    interpreter.is_finalizing = is_finalizing;
    interpreter.pymem = pymem;
    interpreter.object = object;
    atomic_store(&interpreter.generation, generation);
    *(bool *)result = true;
}

/* A library may have been unloaded since it was found. */
static bool has_interpreter(void)
{
    bool is_found = atomic_load(&interpreter.generation) == atomic_load(&shim.modules.generation);
    if (!is_found)
        shelter_guard(find, &is_found);
    return is_found;
}

bool cpython_claims_mapping(size_t size, const void *caller)
{
    if (size < PYMEM_ARENA_BYTES_MIN || !has_interpreter() ||
        !bindings_segment(interpreter.object, PT_LOAD, (uintptr_t)caller))
        return false;
    pymem_hook(&interpreter.pymem);
    return pymem_is_arena(size);
}

static void ask_finalizing(void *answer)
{
    *(bool *)answer = interpreter.is_finalizing();
}

void cpython_watch(uint64_t now_ns)
{
    const struct thread *thread = this_thread;
    bool is_finalizing = false;
    if (!thread || thread->python.runtime.finding != PYTHON_READY || !has_interpreter() ||
        !shelter_guard(ask_finalizing, &is_finalizing))
        return;
    _Atomic uint64_t *teardown_ns = &shim.shared->memory.teardown_ns;
    if (is_finalizing == (atomic_load(teardown_ns) != 0))
        return;
    atomic_store(teardown_ns, is_finalizing ? now_ns : 0);
    /* A new interpreter may have reset its allocators, and needs no new mapping for a while. */
    if (!is_finalizing)
        pymem_hook(&interpreter.pymem);
}

struct place {
    const struct python_layout *layout;
    uintptr_t state;
    uint64_t hash;
};

static void hash_frames(void *argument)
{
    struct place *place = argument;
    const struct python_layout *layout = place->layout;
    uintptr_t frame =
        layout->state_cframe
            ? peek_word(peek_word(place->state, layout->state_cframe), layout->cframe_frame)
            : peek_word(place->state, layout->state_frame);
    for (int i = 0; i < PLACE_DEPTH && frame; i++) {
        place->hash = wire_mix(place->hash + (uint32_t)peek_int(frame, layout->frame_instruction),
                               layout->minor <= 10 ? peek_word(frame, layout->frame_code) : 0);
        frame = peek_word(frame, layout->frame_previous);
    }
}

uint64_t cpython_place(struct thread *thread)
{
    /* The thread state that the last sample found. */
    struct place place = {&thread->python.runtime.layout, thread->python.chain.state, 0};
    if (place.state && !shelter_guard(hash_frames, &place) && !thread->busy)
        thread->python.chain.state = 0;
    return place.hash;
}
