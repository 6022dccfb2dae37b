#include "capture/python.h"

#include "analysis/names.h"
#include "base/containers.h"
#include "capture/python_eval.h"
#include "symbols/python_lines.h"
#include "symbols/python_text.h"

#define FIRST_QUALIFIED_MINOR 11

struct code {
    /* What a warm sample reads comes first. */
    uint32_t last_instruction;
    frame_id last_frame; /* 0 if there is none in this epoch */
    bool is_hidden;
    bool is_users;
    function_id function; /* the same */
    uint32_t first_line;
    char *name;
    struct python_range *ranges;
    struct python_source *source;
};

struct python_ring {
    const struct python_process *process;
    uint32_t epoch;
    bool has_anchors;
    struct interleave_range eval; /* as the last definition had it */
    bool has_sought_cold;
    struct interleave_range cold_offsets; /* from the loop's start */
    struct code *codes;
    uint16_t numbers[WIRE_CODE_SLOTS]; /* each slot's place in `codes`, from 1; 0 if undefined */
};

struct python_ring *python_ring_new(const struct python_process *process)
{
    struct python_ring *ring = xcalloc(1, sizeof *ring);
    ring->process = process;
    return ring;
}

static void free_code(struct code *code)
{
    python_source_close(code->source);
    arrfree(code->ranges);
    free(code->name);
}

void python_ring_free(struct python_ring *ring)
{
    for (size_t i = 0; i < arrlenu(ring->codes); i++)
        free_code(&ring->codes[i]);
    arrfree(ring->codes);
    free(ring);
}

/* Takes a text from the bytes between `*at` and the record's end. NULL if it does not fit. */
static char *take_text(const struct ring_record *record, const unsigned char **at,
                       struct wire_text shape)
{
    size_t size = (size_t)shape.length * shape.width;
    if ((shape.width != 1 && shape.width != 2 && shape.width != 4) ||
        size > (size_t)((const unsigned char *)record + record->size - *at))
        return NULL;
    *at += size;
    return python_text_from_str(*at - size, shape);
}

static struct code read_code(const struct python_process *process, const struct wire_code *wire,
                             const char *name, const char *file, const unsigned char *lines)
{
    struct python_viewpoint viewpoint = {process->root, process->folder,
                                         process->interpreter.image_start_ns};
    struct python_source *source = python_source_open(process->sources, &viewpoint, file);
    struct line_cursor cursor = {lines, lines + wire->lines_size, wire->lines_offset,
                                 .next_line = wire->lines_line};
    return (struct code){
        /* From 3.13 on, the interpreter puts a frame of its own above a class's __init__. */
        .is_hidden = !strcmp(name, "__init__") && !strcmp(file, "__init__"),
        .is_users = !names_in_library(file),
        .first_line = wire->first_line,
        .name = wire->minor >= FIRST_QUALIFIED_MINOR
                    ? xstrdup(name)
                    : python_source_qualify(source, name, wire->first_line),
        .ranges = python_lines_decode(cursor, wire->minor, wire->first_line),
        .source = source,
    };
}

bool python_define(struct python_ring *ring, const struct ring_record *record)
{
    const struct wire_code *wire = (const struct wire_code *)record;
    if (record->size < sizeof *wire || wire->slot >= WIRE_CODE_SLOTS)
        return false;
    const unsigned char *at = (const unsigned char *)(wire + 1);
    char *name = take_text(record, &at, wire->name);
    char *file = take_text(record, &at, wire->file);
    bool is_sound = name && file && wire->lines_size <= WIRE_LINES_MAX &&
                    wire->lines_size <= (size_t)((const unsigned char *)record + record->size - at);
    if (is_sound) {
        if (!ring->numbers[wire->slot]) {
            arrput(ring->codes, (struct code){0});
            ring->numbers[wire->slot] = (uint16_t)arrlenu(ring->codes);
        }
        struct code *code = &ring->codes[ring->numbers[wire->slot] - 1];
        free_code(code);
        *code = read_code(ring->process, wire, name, file, at);
        ring->has_anchors = wire->minor >= WIRE_FIRST_ANCHORED_MINOR;
        ring->eval = (struct interleave_range){wire->eval_start, wire->eval_end};
    }
    free(name);
    free(file);
    return is_sound;
}

char *python_task_numbered(uint32_t number)
{
    return xasprintf("Task-%u", number);
}

char *python_name(const struct ring_record *record, struct wire_thread *thread)
{
    const struct wire_name *wire = (const struct wire_name *)record;
    if (record->size < sizeof *wire)
        return NULL;
    *thread = wire->thread;
    const unsigned char *at = (const unsigned char *)(wire + 1);
    return wire->number ? python_task_numbered(wire->number) : take_text(record, &at, wire->name);
}

static void follow_epoch(struct python_ring *ring, const struct profile *profile)
{
    if (ring->epoch == profile->epoch)
        return;
    ring->epoch = profile->epoch;
    for (size_t i = 0; i < arrlenu(ring->codes); i++) {
        struct code *code = &ring->codes[i];
        code->last_frame = code->function = 0;
        for (size_t j = 0; j < arrlenu(code->ranges); j++)
            code->ranges[j].frame = 0;
    }
}

static frame_id intern_line(struct code *code, uint32_t line, struct profile *profile)
{
    source_id source = python_source_intern(code->source, code->is_users, profile);
    string_id file = profile->sources[source].path;
    if (!code->function) {
        struct function function = {.kind = FUNCTION_PYTHON,
                                    .name = profile_string(profile, code->name),
                                    .file = file,
                                    .first_line = code->first_line,
                                    .source = source};
        code->function = profile_function(profile, function);
    }
    struct place place = {.function = code->function,
                          .file = file,
                          .line = line,
                          .text = python_source_line(code->source, line, profile)};
    return profile_place_frame(profile, profile_place(profile, place));
}

static frame_id frame_of(struct code *code, uint32_t instruction, struct profile *profile)
{
    if (!code->last_frame || code->last_instruction != instruction) {
        struct python_range *range = python_lines_find(code->ranges, instruction);
        if (!range->frame)
            range->frame = intern_line(code, range->line, profile);
        code->last_instruction = instruction;
        code->last_frame = range->frame;
    }
    return code->last_frame;
}

/* The recorder knows the file of a process's first interpreter, which may since have moved. */
static struct interleave_range eval_cold(struct python_ring *ring)
{
    const struct python_process *process = ring->process;
    uint64_t size = process->interpreter.eval_end - process->interpreter.eval_start;
    if (ring->has_anchors || !process->binary || ring->eval.end - ring->eval.start != size)
        return (struct interleave_range){0};
    if (!ring->has_sought_cold) {
        uint64_t start = process->interpreter.eval_start - process->bias;
        struct interleave_range cold =
            python_eval_cold(process->binary, (struct interleave_range){start, start + size});
        ring->cold_offsets = (struct interleave_range){cold.start - start, cold.end - start};
        ring->has_sought_cold = true;
    }
    return (struct interleave_range){ring->eval.start + ring->cold_offsets.start,
                                     ring->eval.start + ring->cold_offsets.end};
}

bool python_frames(struct python_ring *ring, const struct wire_python_frame *frames, size_t count,
                   struct profile *profile, frame_id *ids)
{
    follow_epoch(ring, profile);
    for (size_t i = 0; i < count; i++) {
        if (frames[i].code >= WIRE_CODE_SLOTS || !ring->numbers[frames[i].code])
            return false;
        struct code *code = &ring->codes[ring->numbers[frames[i].code] - 1];
        ids[i] = code->is_hidden ? 0 : frame_of(code, frames[i].instruction, profile);
    }
    return true;
}

void python_merge(struct python_ring *ring, const struct python_sample *sample,
                  struct profile *profile, frame_id **stack)
{
    static const char *const markers[] = {
        [INTERLEAVE_NATIVE_CUT] = MARKER_NATIVE_CUT,
        [INTERLEAVE_PYTHON_CUT] = MARKER_PYTHON_CUT,
        [INTERLEAVE_OMITTED] = MARKER_FRAMES_OMITTED,
        [INTERLEAVE_UNSURE] = MARKER_ORDER_UNSURE,
    };
    struct interleave_input input = {sample->native_walk, sample->python_walk, sample->native,
                                     sample->python,      ring->has_anchors,   ring->eval,
                                     eval_cold(ring)};
    struct interleave_span spans[INTERLEAVE_SPANS_MAX];
    size_t count = interleave(&input, spans);
    arrsetlen(*stack, count + sample->native_walk.count + sample->python_walk.count);
    frame_id *to = *stack;
    for (const struct interleave_span *span = spans; span < spans + count; span++) {
        if (span->kind != INTERLEAVE_NATIVE && span->kind != INTERLEAVE_PYTHON)
            *to++ = profile_marker(profile, markers[span->kind]);
        const frame_id *ids =
            span->kind == INTERLEAVE_NATIVE ? sample->native_ids : sample->python_ids;
        for (size_t i = span->end; i-- > span->start;)
            if (ids[i])
                *to++ = ids[i];
    }
    arrsetlen(*stack, (size_t)(to - *stack));
}
