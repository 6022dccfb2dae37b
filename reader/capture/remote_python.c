#include "capture/remote_python.h"

#include <xxhash.h>

#include "base/containers.h"
#include "pyshim/line_table.h"
#include "signal/python_frames.h"
#include "symbols/python_text.h"

#define FIRST_PUBLISHING_MINOR 13
#define LINE_TABLE_MAX (16U << 20)
#define TEXT_BYTES_MAX (4 * WIRE_TEXT_MAX)

struct remote_slot {
    uint64_t key;
    int value;
};

struct remote_state {
    uint64_t key;
    uintptr_t value;
};

struct remote_python *remote_python_new(struct python_process *process)
{
    struct remote_python *python = xcalloc(1, sizeof *python);
    python->process = process;
    python->ring = python_ring_new(process);
    return python;
}

void remote_python_free(struct remote_python *python)
{
    if (!python)
        return;
    python_ring_free(python->ring);
    hmfree(python->by_text);
    hmfree(python->by_place);
    hmfree(python->states);
    free(python);
}

bool remote_python_begin(struct remote_python *python, int memory_fd)
{
    const struct wire_interpreter *interpreter = &python->process->interpreter;
    remote_begin(memory_fd);
    hmfree(python->by_place);
    python->chain.depth = 0;
    python->chain.is_whole = true;
    python->chain.holds_gil = false;
    python->chain.state = 0;
    python->layout = python_layout_for(interpreter->version, interpreter->free_threaded);
    return python->layout != NULL;
}

char *remote_python_text(struct python_text text)
{
    _Alignas(4) unsigned char characters[TEXT_BYTES_MAX];
    size_t size = python_text_size(text);
    return text.data && remote_read((uintptr_t)text.data, characters, size) == size
               ? python_text_from_str(characters, text.shape)
               : NULL;
}

/* These lie deep in structures that change between micro versions. */
static ptrdiff_t list_offset(const struct remote_python *python, int16_t field)
{
    return python->layout->minor < FIRST_PUBLISHING_MINOR
               ? field
               : peek_int(python->process->interpreter.runtime_start, field);
}

static bool holds_gil(const struct remote_python *python, uintptr_t state)
{
    const struct python_layout *layout = python->layout;
    if (layout->state_status)
        return peek_int(state, layout->state_status) >> layout->state_active_bit & 1;
    return peek_word(python->process->interpreter.runtime_start, layout->runtime_gil_holder) ==
           state;
}

/* The main interpreter comes last, so its states win over those that a thread has left in
 * another, unless one of those is active. */
static void list_states(struct remote_python *python)
{
    const struct python_layout *layout = python->layout;
    hmfree(python->states);
    int left = STATES_MAX;
    for (uintptr_t interpreter = peek_word(python->process->interpreter.runtime_start,
                                           list_offset(python, layout->runtime_interpreters));
         interpreter && left-- > 0;
         interpreter = peek_word(interpreter, list_offset(python, layout->interpreter_next))) {
        for (uintptr_t state =
                 peek_word(interpreter, list_offset(python, layout->interpreter_states));
             state && left-- > 0; state = peek_word(state, layout->state_next)) {
            uint64_t self = peek_word(state, layout->state_thread_id);
            uintptr_t inner = hmget(python->states, self);
            if (!inner || !holds_gil(python, inner))
                hmput(python->states, self, state);
        }
    }
}

/* A freed state keeps its thread's id, but the list no longer leads to it. */
static bool is_listed(const struct python_layout *layout, uintptr_t state, uint64_t self)
{
    uintptr_t previous = peek_word(state, layout->state_next - WORD);
    return previous && peek_word(state, layout->state_thread_id) == self &&
           peek_word(previous, layout->state_next) == state;
}

bool remote_python_follow(struct remote_python *python, uint64_t self)
{
    struct python_chain *chain = &python->chain;
    uintptr_t state = hmget(python->states, self);
    if (!state || !is_listed(python->layout, state, self)) {
        list_states(python);
        state = hmget(python->states, self);
    }
    chain->state = state;
    chain->cycle = 0;
    chain->holds_gil = state && holds_gil(python, state);
    if (!state || follow_state(chain, python->layout, state))
        return true;
    chain->depth = 0;
    chain->is_whole = false;
    return false;
}

static unsigned char *append_remote(unsigned char *to, struct python_text text)
{
    return to + remote_read((uintptr_t)text.data, to, python_text_size(text));
}

/* Addresses are reused, so a definition is known by its content. */
static int slot_for(struct remote_python *python, struct wire_code *record)
{
    uint64_t hash = XXH3_64bits(record, record->record.size);
    ptrdiff_t known = hmgeti(python->by_text, hash);
    if (known >= 0)
        return python->by_text[known].value;
    record->slot = (uint16_t)hmlen(python->by_text);
    if (!python_define(python->ring, &record->record))
        return -1;
    hmput(python->by_text, hash, record->slot);
    return record->slot;
}

static int define(struct remote_python *python, uintptr_t code, struct line_part part)
{
    const struct python_layout *layout = python->layout;
    struct python_text name = python_text_of(layout, peek_word(code, layout->code_name));
    struct python_text file = python_text_of(layout, peek_word(code, layout->code_file));
    size_t lines_size = (size_t)(part.from.end - part.from.at);
    size_t size =
        sizeof(struct wire_code) + python_text_size(name) + python_text_size(file) + lines_size;
    if (!name.data || !file.data)
        return -1;
    struct wire_code *record = xcalloc(1, size);
    record->record = (struct ring_record){(uint32_t)size, WIRE_CODE};
    record->minor = (uint16_t)layout->minor;
    record->name = name.shape;
    record->file = file.shape;
    record->first_line = (uint32_t)peek_int(code, layout->code_first_line);
    record->lines_size = (uint32_t)lines_size;
    record->lines_offset = part.from.offset;
    record->lines_line = part.from.next_line;
    record->eval_start = python->process->interpreter.eval_start;
    record->eval_end = python->process->interpreter.eval_end;
    memcpy(append_remote(append_remote((unsigned char *)(record + 1), name), file), part.from.at,
           lines_size);
    int slot = slot_for(python, record);
    free(record);
    return slot;
}

/* -1 if it is no code object. */
static int read_code(struct remote_python *python, uintptr_t code, uint32_t instruction)
{
    const struct python_layout *layout = python->layout;
    ptrdiff_t known = hmgeti(python->by_place, code);
    if (known >= 0)
        return python->by_place[known].value;
    uintptr_t lines = peek_word(code, layout->code_lines);
    size_t size = peek_word(lines, layout->object_size);
    if (!python_object_is(layout, code, "code") || !python_object_is(layout, lines, "bytes") ||
        size > LINE_TABLE_MAX || instruction == WIRE_NO_INSTRUCTION)
        return -1;
    unsigned char *table = xmalloc(size + 1);
    remote_read(lines + layout->bytes_data, table, size);
    struct line_cursor whole = {table, table + size,
                                .next_line = (uint32_t)peek_int(code, layout->code_first_line)};
    int slot = define(python, code, line_part_for(whole, layout->minor, instruction));
    free(table);
    if (size <= WIRE_LINES_MAX)
        hmput(python->by_place, code, slot);
    return slot;
}

void remote_python_describe(struct remote_python *python)
{
    const struct python_layout *layout = python->layout;
    uint32_t depth = python->chain.depth;
    uint32_t count = depth < WIRE_PYTHON_MAX ? depth : WIRE_PYTHON_MAX;
    if (hmlenu(python->by_text) + count > WIRE_CODE_SLOTS) {
        hmfree(python->by_text);
        hmfree(python->by_place);
    }
    python->walk = (struct wire_walk){.end = WIRE_WALK_BROKEN};
    for (uint32_t i = 0; i < count; i++) {
        struct python_link link =
            *python_chain_link(&python->chain, i < PYTHON_HALF ? i : i + depth - count);
        uintptr_t code = peek_reference(layout, link.frame, layout->frame_code);
        uint32_t instruction = instruction_of(layout, link.frame, code);
        int slot = read_code(python, code, instruction);
        if (slot < 0)
            return;
        python->frames[i] = (struct wire_python_frame){(uint32_t)slot, instruction, link.anchor};
    }
    python->walk = (struct wire_walk){
        .count = (uint16_t)count,
        .cut_at = PYTHON_HALF,
        .omitted = depth - count,
        .end = python->chain.is_whole ? WIRE_WALK_ROOT : WIRE_WALK_BROKEN,
    };
}
