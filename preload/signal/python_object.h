/* Reads CPython's objects. Any address may be wrong, so all of this runs under the guard. */
#ifndef PYSHIM_SIGNAL_PYTHON_OBJECT_H
#define PYSHIM_SIGNAL_PYTHON_OBJECT_H

#include "pyshim/wire_python.h"
#include "python/layout.h"

/* The reader uses these headers too, and defines the three peeks over another process's memory. */
#ifndef PYTHON_PEEKS_ARE_REMOTE
/* The reads are volatile: a fault must find every earlier store done, and no later one. */
static inline uintptr_t peek_word(uintptr_t base, ptrdiff_t offset)
{
    return *(const volatile uintptr_t *)(base + offset);
}

static inline int32_t peek_int(uintptr_t base, ptrdiff_t offset)
{
    return *(const volatile int32_t *)(base + offset);
}

static inline uint8_t peek_byte(uintptr_t base, ptrdiff_t offset)
{
    return *(const volatile uint8_t *)(base + offset);
}
#endif

/* An object that a frame refers to. From 3.14 on such a pointer carries a tag. */
static inline uintptr_t peek_reference(const struct python_layout *layout, uintptr_t frame,
                                       ptrdiff_t offset)
{
    return peek_word(frame, offset) & ~(uintptr_t)layout->reference_tag_mask;
}

struct python_text {
    const unsigned char *data;
    struct wire_text shape;
};

static inline size_t python_text_size(struct python_text text)
{
    return (size_t)text.shape.length * text.shape.width;
}

/* The first WIRE_TEXT_MAX characters of a str. `data` is NULL if it makes no sense as one. */
static inline struct python_text python_text_of(const struct python_layout *layout, uintptr_t str)
{
    uint32_t state = (uint32_t)peek_int(str, layout->str_state);
    uintptr_t length = peek_word(str, layout->str_length);
    uint16_t width = state >> layout->str_kind_bit & 7;
    uintptr_t data = str + layout->str_compact_data;
    if ((width != 1 && width != 2 && width != 4) || length > INT32_MAX)
        return (struct python_text){0};
    if (!(state >> layout->str_compact_bit & 1))
        data = peek_word(str, layout->str_data);
    else if (state >> layout->str_ascii_bit & 1)
        data = str + layout->str_ascii_data;
    return (struct python_text){(const unsigned char *)data,
                                {length < WIRE_TEXT_MAX ? length : WIRE_TEXT_MAX, width}};
}

/* The handler has no strcmp. */
static inline bool python_word_is(const char *text, const char *word)
{
    uintptr_t at = (uintptr_t)text;
    for (; *word && peek_byte(at, 0) == (uint8_t)*word; word++)
        at++;
    return peek_byte(at, 0) == (uint8_t)*word;
}

static inline bool python_object_is(const struct python_layout *layout, uintptr_t object,
                                    const char *type_name)
{
    uintptr_t type = peek_word(object, layout->object_type);
    return python_word_is((const char *)peek_word(type, layout->type_name), type_name);
}

#endif
