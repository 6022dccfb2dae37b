#include "signal/python_name.h"

#include "signal/arch.h"
#include "signal/python_attribute.h"
#include "signal/state.h"

#define SAMPLES_BETWEEN_LOOKS 16
#define NAME_MAX_CHARACTERS 256

static struct python_text find_name(struct thread *thread)
{
    static const char main_name[] = PYTHON_MAIN_THREAD;
    struct python_text name = thread_name_of(&thread->python.runtime.layout, &thread->python.chain);
    if (name.data || thread->id.tid != (uint32_t)shim.pid)
        return name;
    return (struct python_text){(const unsigned char *)main_name, {sizeof main_name - 1, 1}};
}

void python_name_describe(struct thread *thread)
{
    struct python_naming *naming = &thread->python.naming;
    if (naming->serial != thread->id.serial)
        *naming = (struct python_naming){.serial = thread->id.serial};
    /* The innermost frame may not have its locals yet. */
    uint32_t least_depth = thread->id.tid == (uint32_t)shim.pid ? 1 : 3;
    if (thread->python.chain.depth < least_depth || naming->samples++ % SAMPLES_BETWEEN_LOOKS)
        return;
    struct python_text name = find_name(thread);
    if (!name.data)
        return;
    if (name.shape.length > NAME_MAX_CHARACTERS)
        name.shape.length = NAME_MAX_CHARACTERS;
    size_t size = python_text_size(name);
    uint64_t hash = name.shape.width;
    for (size_t i = 0; i < size; i++)
        hash = wire_mix(hash, name.data[i]);
    if (hash == naming->hash)
        return;
    struct wire_thread_name *record =
        ring_reserve(&thread->ring, WIRE_THREAD_NAME, sizeof *record + size);
    if (!record)
        return;
    record->thread = thread->id;
    record->name = name.shape;
    arch_copy(record + 1, name.data, size);
    ring_commit(&thread->ring);
    naming->hash = hash;
}
