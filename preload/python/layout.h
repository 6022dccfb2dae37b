/* Where one minor version and flavour of CPython keeps what the handler reads. */
#ifndef PYSHIM_PYTHON_LAYOUT_H
#define PYSHIM_PYTHON_LAYOUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LAYOUT_PUBLISHED_MAX 10

/* Byte offsets, unless the name says otherwise; 0 for a field that the version lacks.
 * layouts/probe.c says what each one is. */
struct python_layout {
    int16_t minor, free_threaded;
    int16_t object_type, object_size, bytes_data;
    int16_t type_dealloc, type_members;
    int16_t str_length, str_state, str_kind_bit, str_compact_bit, str_ascii_bit;
    int16_t str_ascii_data, str_compact_data, str_data;

    int16_t state_thread_id, state_frame, state_cframe, state_root_cframe;
    int16_t state_status, state_active_bit, state_executor;
    int16_t cframe_frame, cframe_previous;
    int16_t frame_previous, frame_code, frame_instruction, frame_locals, frame_stack;
    int16_t frame_owner, frame_entry_owner, frame_is_entry, frame_generator, frame_return_offset,
        frame_copy, reference_tag_mask;
    int16_t code_name, code_file, code_first_line, code_lines;
    int16_t code_bytecode, code_copies, code_executors, copies_entries;

    int16_t type_basic_size, type_dict_offset, type_keys, object_dict, object_values;
    int16_t dict_keys, dict_values, values_items;
    int16_t keys_size, keys_log2_index_bytes, keys_kind, keys_count, keys_indices;

    /* For asyncio, and for the reader's looks. From 3.13 on, the first three say where _PyRuntime
     * publishes them. */
    int16_t runtime_interpreters, interpreter_next, interpreter_states;
    int16_t runtime_gil_holder, state_next, type_name;
    int16_t frame_globals, frame_top, generator_frame, generator_state, generator_awaits;
    int16_t object_bytes, set_mask, set_table, weak_object, long_digits, loop_to_tasks;

    /* From 3.13 on _PyRuntime starts with some of these offsets: where, and what to expect. */
    struct {
        int16_t at, value;
    } published[LAYOUT_PUBLISHED_MAX];
};

/* NULL unless this version (as PY_VERSION_HEX) is supported. A layout changes until its first
 * release candidate, so alphas and betas are not. */
static inline const struct python_layout *python_layout_for(uint32_t version, bool free_threaded)
{
    static const struct python_layout layouts[] = {
#include "python/layouts/layouts.inc"
    };
    unsigned level = version >> 4 & 15;
    if (version >> 24 != 3 || level == 0xa || level == 0xb)
        return NULL;
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
        if (layouts[i].minor == (int)(version >> 16 & 0xff) &&
            layouts[i].free_threaded == free_threaded)
            return &layouts[i];
    return NULL;
}

#endif
