#include "signal/python_name.h"

#include "signal/arch.h"
#include "signal/python_object.h"
#include "signal/state.h"

#define SAMPLES_BETWEEN_LOOKS 16
#define ATTRIBUTES_MAX 256
#define NAME_MAX_CHARACTERS 256
#define WORD ((ptrdiff_t)sizeof(uintptr_t))

static bool str_is(const struct python_layout *layout, uintptr_t str, const char *word)
{
    struct python_text text = python_text_of(layout, str);
    return text.shape.width == 1 && python_word_is((const char *)text.data, word);
}

static uintptr_t index_bytes(const struct python_layout *layout, uintptr_t keys)
{
    if (layout->minor >= 11)
        return (uintptr_t)1 << (peek_byte(keys, layout->keys_log2_index_bytes) & 31);
    uintptr_t size = peek_word(keys, layout->keys_size);
    return size <= UINT8_MAX ? size : 2 * size;
}

/* `values` is 0 unless they are kept apart from the keys, as most instances do. */
static uintptr_t look_up(const struct python_layout *layout, uintptr_t keys, uintptr_t values,
                         const char *name)
{
    /* An entry is a key and a value. A hash comes first, unless all keys are known to be str. */
    bool has_hash = layout->minor <= 10 || !peek_byte(keys, layout->keys_kind);
    uintptr_t entry = keys + layout->keys_indices + index_bytes(layout, keys) + has_hash * WORD;
    ptrdiff_t count = (ptrdiff_t)peek_word(keys, layout->keys_count);
    for (ptrdiff_t i = 0; i < count && i < ATTRIBUTES_MAX; i++, entry += (2 + has_hash) * WORD) {
        uintptr_t key = peek_word(entry, 0);
        if (key && str_is(layout, key, name))
            return values ? peek_word(values, layout->values_items + i * WORD)
                          : peek_word(entry, WORD);
    }
    return 0;
}

/* From 3.11 on an instance gets a dict only when one is asked for. */
static uintptr_t attribute_of(const struct python_layout *layout, uintptr_t object,
                              const char *name)
{
    uintptr_t type = peek_word(object, layout->object_type);
    uintptr_t dict =
        peek_word(object, layout->minor <= 10 ? (ptrdiff_t)peek_word(type, layout->type_dict_offset)
                                              : layout->object_dict);
    if (dict && !(dict & 1))
        return look_up(layout, peek_word(dict, layout->dict_keys),
                       peek_word(dict, layout->dict_values), name);
    uintptr_t values = 0;
    if (layout->minor == 11)
        values = peek_word(object, layout->object_values);
    else if (layout->minor == 12)
        values = dict ? dict + 1 : 0;
    else if (layout->minor >= 13)
        values = object + peek_word(type, layout->type_basic_size);
    return values ? look_up(layout, peek_word(type, layout->type_keys), values, name) : 0;
}

/* A Thread's stack starts with _bootstrap and _bootstrap_inner, whose first local is `self`. */
static struct python_text find_name(struct thread *thread)
{
    static const char main_name[] = "MainThread";
    const struct python_layout *layout = &thread->python.runtime.layout;
    struct python_chain *chain = &thread->python.chain;
    if (chain->depth >= 2) {
        uintptr_t frame = python_chain_link(chain, chain->depth - 2)->frame;
        uintptr_t code = peek_reference(layout, frame, layout->frame_code);
        if (str_is(layout, peek_word(code, layout->code_name),
                   layout->minor >= 11 ? "Thread._bootstrap_inner" : "_bootstrap_inner")) {
            uintptr_t self = peek_reference(layout, frame, layout->frame_locals);
            uintptr_t name = attribute_of(layout, self, "_name");
            return name ? python_text_of(layout, name) : (struct python_text){0};
        }
    }
    if (thread->id.tid != (uint32_t)shim.pid)
        return (struct python_text){0};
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
