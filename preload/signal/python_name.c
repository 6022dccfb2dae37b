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

bool python_name_write(struct thread *thread, enum wire_type type, struct python_text name,
                       uint32_t number)
{
    if (name.shape.length > NAME_MAX_CHARACTERS)
        name.shape.length = NAME_MAX_CHARACTERS;
    size_t size = python_text_size(name);
    struct wire_name *record = ring_reserve(&thread->ring, type, sizeof *record + size);
    if (!record)
        return false;
    *record = (struct wire_name){record->record, thread->id, name.shape, number};
    arch_copy(record + 1, name.data, size);
    ring_commit(&thread->ring);
    return true;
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
    uint64_t hash = name.shape.width;
    for (size_t i = 0; i < python_text_size(name) && i < 4 * NAME_MAX_CHARACTERS; i++)
        hash = wire_mix(hash, name.data[i]);
    if (hash != naming->hash && python_name_write(thread, WIRE_THREAD_NAME, name, 0))
        naming->hash = hash;
}
