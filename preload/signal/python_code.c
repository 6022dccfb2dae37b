#include "signal/python_code.h"

#include "pyshim/line_table.h"
#include "signal/arch.h"
#include "signal/python_asyncio.h"

#define PROBES 8

_Static_assert(WIRE_CODE_SLOTS > WIRE_PYTHON_MAX, "a sample must find a slot for every frame");

typedef void (*destructor)(uintptr_t object);

_Atomic uint32_t python_deaths[PYTHON_DEATH_COUNTERS];
_Atomic uint64_t python_all_deaths;
static _Atomic(destructor) real_destructor;
static _Atomic uintptr_t watched_type;

/* The count moves before the memory is freed, so whoever runs its next tenant sees that. */
static void count_death(uintptr_t code)
{
    python_deaths[python_code_hash(code) % PYTHON_DEATH_COUNTERS]++;
    python_all_deaths++;
    real_destructor(code);
}

void python_code_watch(const struct python_runtime *runtime)
{
    _Atomic(destructor) *member = (void *)(runtime->code_type + runtime->layout.type_dealloc);
    destructor present = *member;
    /* Another tool may have wrapped ours since. Wrapping that in turn would make a loop. */
    if (present == count_death ||
        (watched_type == runtime->code_type && present != real_destructor))
        return;
    bool is_reloaded = watched_type;
    real_destructor = present;
    *member = count_death;
    watched_type = runtime->code_type;
    /* A library that was unloaded took its code objects along. */
    for (size_t i = 0; is_reloaded && i < PYTHON_DEATH_COUNTERS; i++)
        python_deaths[i]++;
    python_all_deaths++;
}

static bool is_live_code(const struct python_runtime *runtime, uintptr_t code)
{
    if (peek_word(code, runtime->layout.object_type) != runtime->code_type)
        return false;
    /* These two may show a frame whose code was freed, which leaves 0 or a link for a count. */
    return !runtime->layout.state_cframe || peek_word(code, 0) - 1 < UINT32_MAX;
}

static uintptr_t instruction_count(const struct python_layout *layout, uintptr_t code)
{
    if (layout->minor >= 11)
        return peek_word(code, layout->object_size);
    return peek_word(peek_word(code, layout->code_bytecode), layout->object_size) / 2;
}

static unsigned char *append(unsigned char *to, const void *from, size_t size)
{
    arch_copy(to, from, size);
    return to + size;
}

static int define(struct python_codes *codes, const struct python_runtime *runtime,
                  struct ring_writer *ring, uintptr_t code, uint32_t instruction, int number)
{
    const struct python_layout *layout = &runtime->layout;
    if (!is_live_code(runtime, code))
        return PYTHON_CODE_UNSOUND;
    uintptr_t count = instruction_count(layout, code);
    struct python_text name = python_text_of(layout, peek_word(code, layout->code_name));
    struct python_text file = python_text_of(layout, peek_word(code, layout->code_file));
    uintptr_t lines = peek_word(code, layout->code_lines);
    if (instruction >= count || !name.data || !file.data ||
        peek_word(lines, layout->object_type) != runtime->bytes_type)
        return PYTHON_CODE_UNSOUND;

    uint32_t first_line = (uint32_t)peek_int(code, layout->code_first_line);
    const unsigned char *table = (const unsigned char *)lines + layout->bytes_data;
    struct line_cursor whole = {table, table + (uint32_t)peek_word(lines, layout->object_size),
                                .next_line = first_line};
    struct line_part part = line_part_for(whole, layout->minor, instruction);
    size_t lines_size = part.from.end - part.from.at;
    size_t size = python_text_size(name) + python_text_size(file) + lines_size;
    struct wire_code *record = ring_reserve(ring, WIRE_CODE, sizeof *record + size);
    if (!record)
        return PYTHON_CODE_NO_ROOM;
    *record = (struct wire_code){
        .record = record->record,
        .slot = number - 1,
        .minor = layout->minor,
        .name = name.shape,
        .file = file.shape,
        .first_line = first_line,
        .lines_size = lines_size,
        .lines_offset = part.from.offset,
        .lines_line = part.from.next_line,
        .eval_start = runtime->eval_start,
        .eval_end = runtime->eval_end,
    };
    unsigned char *at = append((unsigned char *)(record + 1), name.data, python_text_size(name));
    at = append(at, file.data, python_text_size(file));
    append(at, part.from.at, lines_size);
    ring_commit(ring);
    for (int i = 0; layout->generator_frame && i < 2; i++)
        if (python_text_is(name, i ? ASYNCIO_RUNNER : ASYNCIO_RUN_FOREVER) &&
            asyncio_has_file(file))
            codes->runners[i] = code;
    codes->redefinitions += codes->slots[number].code != 0;
    codes->slots[number] = (struct python_slot){code, python_deaths_at(code), codes->sample,
                                                part.start, part.end < count ? part.end : count};
    return number - 1;
}

/* The slot near `home` that has rested longest. Only if this sample uses them all is it one
 * further on, where no later search finds it. */
static int choose_victim(struct python_codes *codes, uint32_t home)
{
    int victim = 0;
    uint32_t longest = 0;
    for (uint32_t i = 0; i < PROBES || !longest; i++) {
        uint16_t *number = &codes->numbers[(home + i) % WIRE_CODE_SLOTS];
        if (!*number)
            *number = ++codes->used;
        if (!codes->slots[*number].code)
            return *number;
        uint32_t rest = codes->sample - codes->slots[*number].sample;
        if (rest > longest) {
            longest = rest;
            victim = *number;
        }
    }
    return victim;
}

int python_code_search(struct python_codes *codes, const struct python_runtime *runtime,
                       struct ring_writer *ring, uintptr_t code, uint32_t instruction)
{
    uint32_t hash = python_code_hash(code);
    for (uint32_t i = 0; i < PROBES; i++) {
        int number = codes->numbers[(hash + i) % WIRE_CODE_SLOTS];
        struct python_slot *slot = &codes->slots[number];
        if (!python_slot_serves(slot, code, instruction))
            continue;
        /* Code that this sample has met is on the stack, whatever has died since. */
        if (slot->deaths != python_deaths_at(code) && slot->sample != codes->sample)
            return define(codes, runtime, ring, code, instruction, number);
        slot->sample = codes->sample;
        return number - 1;
    }
    return define(codes, runtime, ring, code, instruction, choose_victim(codes, hash));
}
