#include "store/schema.h"

#include "base/containers.h"

#define FIELD(type, field) offsetof(struct type, field), sizeof(((struct type *)NULL)->field)
#define UNSIGNED(type, field)                                                                      \
    {                                                                                              \
        CODING_UNSIGNED, TABLE_COUNT, FIELD(type, field)                                           \
    }
#define SIGNED(type, field)                                                                        \
    {                                                                                              \
        CODING_SIGNED, TABLE_COUNT, FIELD(type, field)                                             \
    }
#define ID(type, field, target)                                                                    \
    {                                                                                              \
        CODING_ID, target, FIELD(type, field)                                                      \
    }
#define STRING(type, field) ID(type, field, TABLE_STRINGS)

static const struct column strings[] = {
    {CODING_LENGTH, TABLE_COUNT, 0, sizeof(char *)},
};

static const struct column modules[] = {
    STRING(module, path),     STRING(module, build_id), UNSIGNED(module, size),
    SIGNED(module, mtime_ns), UNSIGNED(module, flags),
};

static const struct column sources[] = {
    STRING(source, path),
    STRING(source, text),
    UNSIGNED(source, hash),
};

static const struct column functions[] = {
    UNSIGNED(function, kind),
    STRING(function, name),
    STRING(function, file),
    UNSIGNED(function, first_line),
    ID(function, module, TABLE_MODULES),
    ID(function, source, TABLE_SOURCES),
};

static const struct column places[] = {
    ID(place, function, TABLE_FUNCTIONS),
    STRING(place, file),
    UNSIGNED(place, line),
    {CODING_PARENT, TABLE_PLACES, FIELD(place, caller)},
    STRING(place, text),
};

static const struct column frames[] = {
    ID(frame, module, TABLE_MODULES),
    UNSIGNED(frame, offset),
    ID(frame, place, TABLE_PLACES),
};

static const struct column stacks[] = {
    {CODING_PARENT, TABLE_STACKS, FIELD(stack, parent)},
    ID(stack, frame, TABLE_FRAMES),
};

static const struct column labels[] = {
    {CODING_PARENT, TABLE_LABELS, FIELD(label, parent)},
    STRING(label, key),
    STRING(label, value),
};

static const struct column processes[] = {
    UNSIGNED(process, key),
    SIGNED(process, pid),
    SIGNED(process, parent_pid),
    STRING(process, command),
    STRING(process, folder),
    STRING(process, host),
    STRING(process, python),
    SIGNED(process, rank),
    SIGNED(process, start_ns),
    SIGNED(process, end_ns),
    UNSIGNED(process, period_ns),
    UNSIGNED(process, counters[COUNTER_CPU_NS]),
    UNSIGNED(process, counters[COUNTER_PERF_SAMPLES]),
    UNSIGNED(process, counters[COUNTER_TICK_SAMPLES]),
    UNSIGNED(process, counters[COUNTER_LOST]),
    UNSIGNED(process, counters[COUNTER_LOST_NS]),
    UNSIGNED(process, counters[COUNTER_SKIPPED]),
    UNSIGNED(process, counters[COUNTER_NATIVE_CUT]),
    UNSIGNED(process, counters[COUNTER_PYTHON_CUT]),
    UNSIGNED(process, counters[COUNTER_COLD]),
    UNSIGNED(process, counters[COUNTER_DAMAGED]),
};
_Static_assert(COUNTER_COUNT == COUNTER_DAMAGED + 1, "a new counter needs its column");

static const struct column threads[] = {
    ID(thread, process, TABLE_PROCESSES),
    UNSIGNED(thread, serial),
    SIGNED(thread, tid),
    STRING(thread, name),
    SIGNED(thread, start_ns),
    SIGNED(thread, end_ns),
    UNSIGNED(thread, cpu_ns),
};

static const struct column notes[] = {
    {CODING_ID, TABLE_STRINGS, 0, sizeof(string_id)},
};

static const struct column events[] = {
    UNSIGNED(event, kind),
    UNSIGNED(event, flags),
    {CODING_TIME, TABLE_COUNT, FIELD(event, time_ns)},
    SIGNED(event, value),
    ID(event, thread, TABLE_THREADS),
    ID(event, stack, TABLE_STACKS),
    ID(event, cause_thread, TABLE_THREADS),
    ID(event, cause_stack, TABLE_STACKS),
    ID(event, labels, TABLE_LABELS),
};

static const struct column names[] = {
    ID(frame, place, TABLE_PLACES),
};

#define SCHEMA(name, row)                                                                          \
    {                                                                                              \
        offsetof(struct profile, name), sizeof(row), name, ARRAY_SIZE(name)                        \
    }

const struct schema schemas[TABLE_COUNT] = {
    [TABLE_STRINGS] = SCHEMA(strings, char *),
    [TABLE_MODULES] = SCHEMA(modules, struct module),
    [TABLE_SOURCES] = SCHEMA(sources, struct source),
    [TABLE_FUNCTIONS] = SCHEMA(functions, struct function),
    [TABLE_PLACES] = SCHEMA(places, struct place),
    [TABLE_FRAMES] = SCHEMA(frames, struct frame),
    [TABLE_STACKS] = SCHEMA(stacks, struct stack),
    [TABLE_LABELS] = SCHEMA(labels, struct label),
    [TABLE_PROCESSES] = SCHEMA(processes, struct process),
    [TABLE_THREADS] = SCHEMA(threads, struct thread),
    [TABLE_NOTES] = SCHEMA(notes, string_id),
    [TABLE_EVENTS] = SCHEMA(events, struct event),
    [TABLE_NAMES] = {offsetof(struct profile, frames), sizeof(struct frame), names,
                     ARRAY_SIZE(names)},
};

const char *schema_rows(const struct profile *profile, enum table table)
{
    const char *rows;
    memcpy((void *)&rows, (const char *)profile + schemas[table].array_offset, sizeof rows);
    return rows;
}

uint64_t schema_get(const struct column *column, const void *row)
{
    const void *field = (const char *)row + column->offset;
    if (column->size == sizeof(uint64_t))
        return *(const uint64_t *)field;
    if (column->size == sizeof(uint16_t))
        return *(const uint16_t *)field;
    if (column->coding == CODING_SIGNED)
        return (uint64_t)(int64_t)(*(const int32_t *)field);
    return *(const uint32_t *)field;
}

void schema_set(const struct column *column, void *row, uint64_t value)
{
    void *field = (char *)row + column->offset;
    if (column->size == sizeof(uint64_t))
        *(uint64_t *)field = value;
    else if (column->size == sizeof(uint16_t))
        *(uint16_t *)field = (uint16_t)value;
    else
        *(uint32_t *)field = (uint32_t)value;
}
