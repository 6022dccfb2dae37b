#include "store/writer.h"

#include "base/varint.h"
#include "store/format.h"
#include "store/schema.h"

#include <errno.h>
#include <unistd.h>

enum {
    CHUNK_TARGET_BYTES = 64 * 1024
}; /* LZ4's window; also what a damaged byte can cost */

struct store_writer {
    int fd;
    off_t size;
    bool running;
    bool started; /* the file's header has been queued, and `epoch` is set */
    uint32_t epoch, segment;
    size_t written[TABLE_COUNT]; /* how many entries of each table this segment holds */
    struct store_span file_span, chunk_span;
    uint8_t *sections; /* of the chunk being built */
    uint8_t *queued;   /* what the disk has yet to take: at most one flush */
};

struct store_writer *store_writer_new(int fd)
{
    struct store_writer *writer = xcalloc(1, sizeof *writer);
    writer->fd = fd;
    return writer;
}

static uint64_t zigzag(uint64_t value)
{
    return (value << 1) ^ -(value >> 63);
}

static void end_chunk(struct store_writer *writer)
{
    if (arrlenu(writer->sections) == 0)
        return;
    struct chunk_header header = {.kind = CHUNK_SECTIONS,
                                  .segment = writer->segment,
                                  .start_ns = writer->chunk_span.start_ns,
                                  .end_ns = writer->chunk_span.end_ns};
    format_append_chunk(&writer->queued, header, writer->sections, arrlenu(writer->sections));
    format_widen_span(&writer->file_span, header.start_ns, header.end_ns);
    writer->chunk_span = (struct store_span){0};
    arrfree(writer->sections);
}

static void put_column(struct store_writer *writer, const struct profile *profile, enum table table,
                       const struct column *column, size_t first, size_t end)
{
    const char *rows = schema_rows(profile, table);
    int64_t previous_us = 0;
    for (size_t id = first; id < end; id++) {
        uint64_t value = column->coding == CODING_LENGTH
                             ? strlen(profile->strings[id])
                             : schema_get(column, rows + id * schemas[table].row_size);
        if (column->coding == CODING_SIGNED) {
            value = zigzag(value);
        } else if (column->coding == CODING_PARENT && value != 0) {
            value = id - value;
        } else if (column->coding == CODING_TIME) {
            int64_t time_us = (int64_t)value / 1000;
            format_widen_span(&writer->chunk_span, time_us * 1000, time_us * 1000);
            value = zigzag((uint64_t)(time_us - previous_us));
            previous_us = time_us;
        }
        varint_append(&writer->sections, value);
    }
}

static void put_section(struct store_writer *writer, const struct profile *profile,
                        enum table table, size_t first, size_t end)
{
    const struct schema *schema = &schemas[table];
    varint_append(&writer->sections, table);
    varint_append(&writer->sections, schema_has_ids(table) ? first : 0);
    varint_append(&writer->sections, end - first);
    varint_append(&writer->sections, schema->column_count);
    for (size_t i = 0; i < schema->column_count; i++)
        put_column(writer, profile, table, &schema->columns[i], first, end);
    for (size_t id = first; table == TABLE_STRINGS && id < end; id++) {
        size_t length = strlen(profile->strings[id]);
        memcpy(arraddnptr(writer->sections, length), profile->strings[id], length);
    }
    if (arrlenu(writer->sections) >= CHUNK_TARGET_BYTES)
        end_chunk(writer);
}

/* Where a section that starts at `first` ends. Strings can be whole source files. */
static size_t section_end(const struct profile *profile, enum table table, size_t first, size_t end)
{
    size_t bytes = 0;
    size_t id = first;
    for (; id < end && id - first < SCHEMA_SECTION_ROWS && bytes < CHUNK_TARGET_BYTES; id++)
        bytes += table == TABLE_STRINGS ? strlen(profile->strings[id]) : 0;
    return id;
}

static void put_rows(struct store_writer *writer, const struct profile *profile, enum table table,
                     size_t first, size_t end)
{
    while (first < end) {
        size_t next = section_end(profile, table, first, end);
        put_section(writer, profile, table, first, next);
        first = next;
    }
}

/* States again those of `ids` that the segment holds already, each run of them as a section. */
static void put_changed_rows(struct store_writer *writer, const struct profile *profile,
                             enum table table, const uint32_t *ids)
{
    for (size_t i = 0; i < arrlenu(ids); i++) {
        size_t first = ids[i];
        while (i + 1 < arrlenu(ids) && ids[i + 1] == ids[i] + 1)
            i++;
        size_t end = ids[i] < writer->written[table] ? ids[i] + 1 : writer->written[table];
        put_rows(writer, profile, table, first, end);
    }
}

/* The ids of the rows that changed since the last call, for the caller to free. */
static uint32_t *take_changes(struct profile *profile, enum table table)
{
    uint32_t *ids = NULL;
    if (table == TABLE_NAMES) {
        ids = profile->named;
        profile->named = NULL;
    }
    for (uint32_t id = 1; table == TABLE_PROCESSES && id < arrlenu(profile->processes); id++) {
        if (profile->processes[id].changed)
            arrput(ids, id);
        profile->processes[id].changed = false;
    }
    for (uint32_t id = 1; table == TABLE_THREADS && id < arrlenu(profile->threads); id++) {
        if (profile->threads[id].changed)
            arrput(ids, id);
        profile->threads[id].changed = false;
    }
    return ids;
}

static void put_definitions(struct store_writer *writer, struct profile *profile, enum table table)
{
    uint32_t *changed = take_changes(profile, table);
    put_changed_rows(writer, profile, table, changed);
    arrfree(changed);
    size_t count = arrlenu(schema_rows(profile, table));
    if (table != TABLE_NAMES) /* a new frame has brought its name */
        put_rows(writer, profile, table, writer->written[table], count);
    writer->written[table] = count;
}

static void start_segment(struct store_writer *writer, uint32_t epoch)
{
    if (writer->started) {
        writer->segment++;
    } else {
        struct file_header header = format_file_header(writer->running);
        memcpy(arraddnptr(writer->queued, sizeof header), &header, sizeof header);
        writer->started = true;
    }
    writer->epoch = epoch;
    for (enum table table = 0; table < TABLE_COUNT; table++)
        writer->written[table] = schema_has_ids(table) ? 1 : 0;
}

static bool fail_to_write(struct error *error)
{
    return error_set(error, "cannot write the capture: %m. Make room, or record to another disk");
}

/* Goes on at the very byte where a failure stopped, so the file is only ever cut short. */
static bool write_queued(struct store_writer *writer, struct error *error)
{
    while (arrlenu(writer->queued) > 0) {
        ssize_t count = pwrite(writer->fd, writer->queued, arrlenu(writer->queued), writer->size);
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return fail_to_write(error);
        writer->size += count;
        arrdeln(writer->queued, 0, (size_t)count);
    }
    arrfree(writer->queued);
    return true;
}

bool store_writer_flush(struct store_writer *writer, struct profile *profile, struct error *error)
{
    if (!write_queued(writer, error))
        return false;
    if (!writer->started || writer->epoch != profile->epoch)
        start_segment(writer, profile->epoch);
    for (enum table table = 0; table < TABLE_COUNT; table++)
        if (table != TABLE_EVENTS)
            put_definitions(writer, profile, table);
    /* Events get chunks of their own: damage to them then costs no later event its names. */
    end_chunk(writer);
    put_rows(writer, profile, TABLE_EVENTS, 0, arrlenu(profile->events));
    end_chunk(writer);
    arrfree(profile->events);
    return write_queued(writer, error);
}

bool store_writer_set_running(struct store_writer *writer, bool running, struct error *error)
{
    writer->running = running;
    struct file_header header = format_file_header(running);
    if (writer->size >= (off_t)sizeof header &&
        pwrite(writer->fd, header.state, sizeof header.state, offsetof(struct file_header, state)) <
            0)
        return fail_to_write(error);
    return true;
}

bool store_writer_close(struct store_writer *writer, bool complete, struct error *error)
{
    bool done = store_writer_set_running(writer, false, error);
    if (!writer->started)
        start_segment(writer, 0);
    struct chunk_header header = {.kind = CHUNK_END,
                                  .flags = complete ? CHUNK_COMPLETE : 0,
                                  .segment = writer->segment,
                                  .start_ns = writer->file_span.start_ns,
                                  .end_ns = writer->file_span.end_ns};
    format_append_chunk(&writer->queued, header, NULL, 0);
    done = write_queued(writer, error) && done;
    if (close(writer->fd) != 0 && done)
        done = fail_to_write(error);
    arrfree(writer->queued);
    free(writer);
    return done;
}
