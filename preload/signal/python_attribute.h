/* Reads dicts and the attributes of instances, in the handler or from the reader. */
#ifndef PYSHIM_SIGNAL_PYTHON_ATTRIBUTE_H
#define PYSHIM_SIGNAL_PYTHON_ATTRIBUTE_H

#include "signal/python_chain.h"
#include "signal/python_object.h"

#define PYTHON_MAIN_THREAD "MainThread"
#define ATTRIBUTES_MAX 256
#define WORD ((ptrdiff_t)sizeof(uintptr_t))

static inline bool python_text_is(struct python_text text, const char *word)
{
    return text.shape.width == 1 && python_word_is((const char *)text.data, word);
}

static inline bool str_is(const struct python_layout *layout, uintptr_t str, const char *word)
{
    return python_text_is(python_text_of(layout, str), word);
}

static inline uintptr_t index_bytes(const struct python_layout *layout, uintptr_t keys)
{
    if (layout->minor >= 11)
        return (uintptr_t)1 << (peek_byte(keys, layout->keys_log2_index_bytes) & 31);
    uintptr_t size = peek_word(keys, layout->keys_size);
    return size <= UINT8_MAX ? size : 2 * size;
}

/* `values` is 0 unless they are kept apart from the keys, as most instances do. */
static inline uintptr_t look_up(const struct python_layout *layout, uintptr_t keys,
                                uintptr_t values, const char *name)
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
static inline uintptr_t attribute_of(const struct python_layout *layout, uintptr_t object,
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
static inline struct python_text thread_name_of(const struct python_layout *layout,
                                                struct python_chain *chain)
{
    if (chain->depth < 2)
        return (struct python_text){0};
    uintptr_t frame = python_chain_link(chain, chain->depth - 2)->frame;
    uintptr_t code = peek_reference(layout, frame, layout->frame_code);
    if (!str_is(layout, peek_word(code, layout->code_name),
                layout->minor >= 11 ? "Thread._bootstrap_inner" : "_bootstrap_inner"))
        return (struct python_text){0};
    uintptr_t self = peek_reference(layout, frame, layout->frame_locals);
    uintptr_t name = attribute_of(layout, self, "_name");
    return name ? python_text_of(layout, name) : (struct python_text){0};
}

#endif
