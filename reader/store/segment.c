#include "store/segment.h"

#include "base/containers.h"
#include "store/format.h"

enum {
    MAX_CHAIN = 1024
}; /* inlined calls at one address; labels of one event */

#define LOST_ID UINT32_MAX
#define MAX_TIME_NS (INT64_MAX / 2) /* the year 2116: sums and differences cannot overflow */

struct cursor {
    const uint8_t *next, *end;
};

struct section {
    uint64_t table, first, row_count, column_count;
};

union row {
    uint64_t string_length;
    struct module module;
    struct source source;
    struct function function;
    struct place place;
    struct frame frame;
    struct stack stack;
    struct label label;
    struct process process;
    struct thread thread;
    string_id note;
    struct event event;
};

static bool take_number(struct cursor *cursor, uint64_t *number)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->next < cursor->end; shift += 7) {
        uint8_t byte = *cursor->next++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *number = value;
            return true;
        }
    }
    return false;
}

static uint64_t unzigzag(uint64_t value)
{
    return (value >> 1) ^ -(value & 1);
}

static thread_id placeholder_thread(struct profile *profile)
{
    process_id process = profile_process(profile, 0);
    thread_id thread = profile_thread(profile, process, 0);
    string_id name = profile_string(profile, MARKER_DAMAGED);
    profile->processes[process].command = name;
    profile->threads[thread].name = name;
    return thread;
}

static uint32_t placeholder(struct profile *profile, enum table table)
{
    frame_id marker = profile_marker(profile, MARKER_DAMAGED);
    place_id place = profile->frames[marker].place;
    switch (table) {
    case TABLE_STRINGS:
        return profile_string(profile, MARKER_DAMAGED);
    case TABLE_MODULES:
        return profile_module(profile, (struct module){
                                           .path = profile_string(profile, MARKER_DAMAGED),
                                           .flags = MODULE_UNREAD,
                                       });
    case TABLE_FUNCTIONS:
        return profile->places[place].function;
    case TABLE_PLACES:
        return place;
    case TABLE_FRAMES:
        return marker;
    case TABLE_STACKS:
        return profile_stack(profile, 0, marker);
    case TABLE_PROCESSES:
    case TABLE_THREADS: {
        thread_id thread = placeholder_thread(profile);
        return table == TABLE_THREADS ? thread : profile->threads[thread].process;
    }
    default:
        return 0;
    }
}

/* Turns the segment's id into the profile's. */
static bool resolve(const struct segment *segment, struct profile *profile, enum table table,
                    uint64_t *id)
{
    if (*id == 0)
        return true;
    if (*id < arrlenu(segment->ids[table]) && segment->ids[table][*id] != LOST_ID)
        *id = segment->ids[table][*id];
    else if (segment->damaged)
        *id = placeholder(profile, table);
    else
        return false;
    return true;
}

/* `number` becomes the field's value. A time's `number[-1]` is the time of the row before. */
static bool decode_field(const struct segment *segment, struct profile *profile,
                         const struct column *column, uint64_t id, uint64_t index, uint64_t *number)
{
    switch (column->coding) {
    case CODING_SIGNED:
        *number = unzigzag(*number);
        return true;
    case CODING_TIME:
        *number = (index > 0 ? number[-1] : 0) + unzigzag(*number) * 1000;
        return *number <= MAX_TIME_NS;
    case CODING_PARENT:
        if (*number >= id)
            return false;
        *number = *number == 0 ? 0 : id - *number;
        return resolve(segment, profile, column->target, number);
    case CODING_ID:
        return resolve(segment, profile, column->target, number);
    default:
        return true;
    }
}

/* Columns that the section lacks are 0, and those that a later version added are ignored. */
static bool decode_row(struct segment *segment, struct profile *profile,
                       const struct section *section, uint64_t index, union row *row)
{
    const struct schema *schema = &schemas[section->table];
    for (size_t i = 0; i < schema->column_count; i++) {
        uint64_t absent = 0;
        uint64_t *number = &absent;
        if (i < section->column_count) {
            number = &segment->numbers[i * section->row_count + index];
            if (!decode_field(segment, profile, &schema->columns[i], section->first + index, index,
                              number))
                return false;
        }
        schema_set(&schema->columns[i], row, *number);
    }
    return true;
}

static uint32_t add_string(struct profile *profile, struct cursor *cursor, uint64_t length)
{
    if (length > (size_t)(cursor->end - cursor->next))
        return LOST_ID;
    char *text = xmemdup(cursor->next, length, length + 1);
    cursor->next += length;
    string_id id = profile_string(profile, text);
    free(text);
    return id;
}

static uint32_t add_place(struct profile *profile, struct place place)
{
    int depth = 0;
    for (place_id id = place.caller; id != 0; id = profile->places[id].caller)
        if (++depth == MAX_CHAIN)
            return LOST_ID;
    return profile_place(profile, place);
}

static uint32_t add_label(struct profile *profile, struct label label)
{
    int depth = 0;
    for (label_id id = label.parent; id != 0; id = profile->labels[id].parent)
        if (++depth == MAX_CHAIN)
            return LOST_ID;
    return profile_label(profile, label);
}

static void name_frame(struct profile *profile, frame_id frame, place_id place)
{
    if (frame != 0 && profile->frames[frame].place == 0)
        profile_name_frame(profile, frame, place);
}

static uint32_t add_name(const struct segment *segment, struct profile *profile, uint64_t frame,
                         place_id place)
{
    if (!resolve(segment, profile, TABLE_FRAMES, &frame))
        return LOST_ID;
    name_frame(profile, (frame_id)frame, place);
    return 0;
}

static uint32_t add_frame(struct profile *profile, struct frame frame)
{
    if (frame.module == 0 && frame.place != 0)
        return profile_place_frame(profile, frame.place);
    frame_id id = profile_native_frame(profile, frame.module, frame.offset);
    name_frame(profile, id, frame.place);
    return id;
}

static uint32_t add_stack(struct profile *profile, struct stack stack, uint64_t id)
{
    /* While the profile has no stacks but the segment's, each new one is known to be distinct. */
    if (id != arrlenu(profile->stacks))
        return profile_stack(profile, stack.parent, stack.frame);
    arrput(profile->stacks, stack);
    return (uint32_t)id;
}

static bool times_valid(int64_t start_ns, int64_t end_ns)
{
    return (uint64_t)start_ns <= MAX_TIME_NS && (uint64_t)end_ns <= MAX_TIME_NS;
}

/* Files may come in any order, so a row that knows less never replaces one that knew more. */
static void merge_times(int64_t *start_ns, int64_t *end_ns, int64_t old_start_ns,
                        int64_t old_end_ns)
{
    struct store_span span = {*start_ns, *end_ns};
    format_widen_span(&span, old_start_ns, old_end_ns);
    *start_ns = span.start_ns;
    *end_ns = span.end_ns;
}

static uint32_t add_process(struct segment *segment, struct profile *profile, struct process row,
                            uint64_t id)
{
    if (!times_valid(row.start_ns, row.end_ns))
        return LOST_ID;
    while (arrlenu(segment->counted) <= id)
        arrput(segment->counted, (struct counters){0});
    process_id found = profile_process(profile, row.key);
    struct process *process = &profile->processes[found];
    for (int i = 0; i < COUNTER_COUNT; i++) {
        uint64_t gained = row.counters[i] - segment->counted[id].values[i];
        segment->counted[id].values[i] = row.counters[i];
        row.counters[i] = process->counters[i] + gained;
    }
    merge_times(&row.start_ns, &row.end_ns, process->start_ns, process->end_ns);
    row.python = row.python != 0 ? row.python : process->python;
    row.changed = true;
    *process = row;
    return found;
}

static uint32_t add_thread(struct profile *profile, struct thread row)
{
    if (!times_valid(row.start_ns, row.end_ns))
        return LOST_ID;
    thread_id found = profile_thread(profile, row.process, row.serial);
    struct thread *thread = &profile->threads[found];
    merge_times(&row.start_ns, &row.end_ns, thread->start_ns, thread->end_ns);
    row.name = row.name != 0 ? row.name : thread->name;
    row.cpu_ns = row.cpu_ns > thread->cpu_ns ? row.cpu_ns : thread->cpu_ns;
    row.changed = true;
    *thread = row;
    return found;
}

static uint32_t add_event(struct segment *segment, struct profile *profile, struct event event)
{
    if (event.kind >= EVENT_KIND_COUNT)
        return 0;
    bool is_change = event.kind == EVENT_HELD || event.kind == EVENT_UNTOUCHED;
    if (event.value < (is_change ? -MAX_TIME_NS : 0) || event.value > MAX_TIME_NS)
        return LOST_ID;
    int64_t magnitude = event.kind == EVENT_RESIDENT ? 0 : llabs(event.value);
    if (magnitude > INT64_MAX - segment->magnitude)
        return LOST_ID;
    segment->magnitude += magnitude;
    arrput(profile->events, event);
    return 0;
}

/* Returns the row's id in the profile, or LOST_ID if the row makes no sense. */
static uint32_t add_row(struct segment *segment, struct profile *profile, struct cursor *cursor,
                        enum table table, uint64_t id, const union row *row)
{
    switch (table) {
    case TABLE_STRINGS:
        return add_string(profile, cursor, row->string_length);
    case TABLE_MODULES:
        return profile_module(profile, row->module);
    case TABLE_SOURCES:
        return profile_source(profile, row->source);
    case TABLE_FUNCTIONS:
        return row->function.kind > FUNCTION_MARKER ? LOST_ID
                                                    : profile_function(profile, row->function);
    case TABLE_PLACES:
        return add_place(profile, row->place);
    case TABLE_FRAMES:
        return add_frame(profile, row->frame);
    case TABLE_STACKS:
        return add_stack(profile, row->stack, id);
    case TABLE_LABELS:
        return add_label(profile, row->label);
    case TABLE_PROCESSES:
        return add_process(segment, profile, row->process, id);
    case TABLE_THREADS:
        return add_thread(profile, row->thread);
    case TABLE_NAMES:
        return add_name(segment, profile, id, row->frame.place);
    case TABLE_NOTES:
        profile_note(profile, profile->strings[row->note]);
        return 0;
    default:
        return add_event(segment, profile, row->event);
    }
}

/* Makes room for the section's ids. Only a damaged chunk explains a gap before them. */
static bool reserve_ids(struct segment *segment, const struct section *section)
{
    uint32_t **ids = &segment->ids[section->table];
    if (arrlenu(*ids) == 0)
        arrput(*ids, 0);
    uint64_t gap = section->first > arrlenu(*ids) ? section->first - arrlenu(*ids) : 0;
    if (section->first == 0 || gap > segment->lost_rows)
        return false;
    segment->lost_rows -= gap;
    while (arrlenu(*ids) < section->first + section->row_count)
        arrput(*ids, LOST_ID);
    return true;
}

static bool add_rows(struct segment *segment, struct profile *profile, struct cursor *cursor,
                     const struct section *section)
{
    enum table table = (enum table)section->table;
    bool defines_ids = schema_has_ids(table) && table != TABLE_NAMES;
    if (defines_ids && !reserve_ids(segment, section))
        return false;
    union row row;
    memset(&row, 0, sizeof row);
    for (uint64_t index = 0; index < section->row_count; index++) {
        if (!decode_row(segment, profile, section, index, &row))
            return false;
        uint32_t id = add_row(segment, profile, cursor, table, section->first + index, &row);
        if (id == LOST_ID)
            return false;
        if (defines_ids)
            segment->ids[table][section->first + index] = id;
    }
    return true;
}

static bool take_section(struct segment *segment, struct cursor *cursor, struct section *section)
{
    if (!take_number(cursor, &section->table) || !take_number(cursor, &section->first) ||
        !take_number(cursor, &section->row_count) || !take_number(cursor, &section->column_count))
        return false;
    if (section->row_count == 0 || section->row_count > SCHEMA_SECTION_ROWS ||
        section->column_count == 0 ||
        section->column_count > (size_t)(cursor->end - cursor->next) / section->row_count)
        return false;
    size_t count = section->row_count * section->column_count;
    arrsetlen(segment->numbers, count);
    for (size_t i = 0; i < count; i++)
        if (!take_number(cursor, &segment->numbers[i]))
            return false;
    return true;
}

bool segment_add_sections(struct segment *segment, struct profile *profile, const uint8_t *bytes,
                          size_t size)
{
    struct cursor cursor = {bytes, bytes + size};
    while (cursor.next < cursor.end) {
        struct section section;
        if (!take_section(segment, &cursor, &section))
            return false;
        if (section.table < TABLE_COUNT && !add_rows(segment, profile, &cursor, &section))
            return false;
    }
    return true;
}

void segment_lose(struct segment *segment, uint64_t size)
{
    segment->damaged = true;
    segment->lost_rows += size * FORMAT_MAX_RATIO;
}

void segment_reset(struct segment *segment)
{
    for (enum table table = 0; table < TABLE_COUNT; table++)
        arrfree(segment->ids[table]);
    arrfree(segment->counted);
    arrfree(segment->numbers);
    *segment = (struct segment){0};
}
