#include "store/reader.h"

#include "base/containers.h"
#include "base/progress.h"
#include "store/format.h"
#include "store/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    WAIT_STEP_US = 2000,
    WAIT_RUNNING_US = 300 * 1000,      /* a recorder takes a moment to notice a killed program */
    WAIT_SILENT_US = 30 * 1000 * 1000, /* it may be stopped: give up if it writes nothing */
    SEARCH_BYTES = 4096,
};

/* What reading has found. All zero before the first byte. */
struct progress {
    off_t offset; /* of the next chunk */
    uint32_t segment_number;
    uint64_t unplaced_bytes; /* damaged since the last good chunk: they may be any segment's */
    uint64_t damaged_bytes;
    off_t first_damage;
    int64_t oldest_ns; /* chunks of earlier events are passed over */
    bool ended, complete, finished;
};

struct store_reader {
    int fd;
    char *path;
    off_t size;
    int read_errno;
    bool shows_progress;
    int64_t keep_ns; /* 0 for all */
    uint32_t epoch;
    struct progress progress;
    struct segment segment;
};

static bool fail_to_read(const char *path, struct error *error)
{
    return error_set(error, "cannot read the capture %s: %m", path);
}

static void measure(struct store_reader *reader)
{
    reader->size = lseek(reader->fd, 0, SEEK_END);
}

struct store_reader *store_reader_open(const char *path, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (fd < 0) {
        fail_to_read(path, error);
        return NULL;
    }
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) {
        error_set(error, "%s is not a regular file. Name a .pyshim capture", path);
        close(fd);
        return NULL;
    }
    struct store_reader *reader = xcalloc(1, sizeof *reader);
    reader->fd = fd;
    reader->path = xstrdup(path);
    reader->size = status.st_size;
    return reader;
}

void store_reader_close(struct store_reader *reader)
{
    if (reader == NULL)
        return;
    close(reader->fd);
    segment_reset(&reader->segment);
    free(reader->path);
    free(reader);
}

void store_reader_keep_last(struct store_reader *reader, int64_t span_ns)
{
    reader->keep_ns = span_ns;
}

bool store_reader_finished(const struct store_reader *reader)
{
    return reader->progress.finished;
}

static size_t read_at(struct store_reader *reader, off_t offset, void *buffer, size_t size)
{
    ssize_t count = pread(reader->fd, buffer, size, offset);
    if (count < 0)
        reader->read_errno = errno;
    return count < 0 ? 0 : (size_t)count;
}

static bool check_reads(const struct store_reader *reader, struct error *error)
{
    errno = reader->read_errno;
    return errno == 0 || fail_to_read(reader->path, error);
}

static bool has_recorder(const struct store_reader *reader)
{
    if (flock(reader->fd, LOCK_SH | LOCK_NB) != 0)
        return errno == EWOULDBLOCK;
    flock(reader->fd, LOCK_UN);
    return false;
}

static bool state_is(const struct file_header *header, const char *state)
{
    return memcmp(header->state, state, sizeof header->state) == 0;
}

static void wait_for_recorder(struct store_reader *reader)
{
    for (int waited_us = 0, silent_us = 0; silent_us < WAIT_SILENT_US && has_recorder(reader);) {
        struct file_header header = {0};
        read_at(reader, 0, &header, sizeof header);
        if (state_is(&header, FORMAT_RUNNING) && (waited_us += WAIT_STEP_US) > WAIT_RUNNING_US)
            return;
        usleep(WAIT_STEP_US);
        off_t size = reader->size;
        measure(reader);
        silent_us = reader->size == size ? silent_us + WAIT_STEP_US : 0;
    }
}

static void skip_damage(struct progress *progress, off_t end)
{
    if (progress->damaged_bytes == 0)
        progress->first_damage = progress->offset;
    progress->damaged_bytes += (uint64_t)(end - progress->offset);
    progress->unplaced_bytes += (uint64_t)(end - progress->offset);
    progress->offset = end;
}

static bool read_chunk_header(struct store_reader *reader, off_t offset,
                              struct chunk_header *header)
{
    return read_at(reader, offset, header, sizeof *header) == sizeof *header &&
           format_chunk_header_intact(header);
}

/* Moves past the file's header, unless the file ends inside it. */
static bool read_file_header(struct store_reader *reader, struct error *error)
{
    struct file_header header = {0};
    struct chunk_header chunk;
    size_t size = read_at(reader, 0, &header, sizeof header);
    bool has_magic = memcmp(header.magic, FORMAT_MAGIC,
                            size < sizeof header.magic ? size : sizeof header.magic) == 0;
    if (has_magic && size < sizeof header)
        return check_reads(reader, error);
    bool intact = format_file_header_intact(&header);
    if (intact && (header.version != FORMAT_VERSION || header.features != 0))
        return error_set(error,
                         "%s is a capture of version %" PRIu32 " with features %#" PRIx32
                         ", and this pyshim reads version %d. Open it with a newer pyshim",
                         reader->path, header.version, header.features, FORMAT_VERSION);
    if (!has_magic && !read_chunk_header(reader, sizeof header, &chunk))
        return error_set(error, "%s is not a pyshim capture. Make one with `pyshim record`",
                         reader->path);
    if (!intact || !(state_is(&header, FORMAT_RUNNING) || state_is(&header, FORMAT_ENDED)))
        skip_damage(&reader->progress, sizeof header);
    reader->progress.offset = sizeof header;
    return true;
}

/* The offset of the first sound chunk header from `offset` on, or the file's size. */
static off_t find_chunk(struct store_reader *reader, off_t offset)
{
    uint8_t block[SEARCH_BYTES + sizeof(struct chunk_header)];
    for (; offset < reader->size; offset += SEARCH_BYTES) {
        size_t size = read_at(reader, offset, block, sizeof block);
        for (size_t i = 0; i + sizeof(struct chunk_header) <= size; i++)
            if (format_chunk_header_intact((const struct chunk_header *)(block + i)))
                return offset + (off_t)i;
    }
    return reader->size;
}

static off_t chunk_end(const struct store_reader *reader, const struct chunk_header *header)
{
    return reader->progress.offset + (off_t)sizeof *header + header->stored_size;
}

/* Moves to the next chunk that the file holds in full. */
static bool next_chunk(struct store_reader *reader, struct chunk_header *header)
{
    struct progress *progress = &reader->progress;
    while (progress->offset > 0 && progress->offset + (off_t)sizeof *header <= reader->size) {
        if (read_chunk_header(reader, progress->offset, header))
            return chunk_end(reader, header) <= reader->size;
        skip_damage(progress, find_chunk(reader, progress->offset + 1));
    }
    return false;
}

/* Looks ahead from the next chunk, and stays there. */
static struct store_span find_span(struct store_reader *reader)
{
    struct chunk_header header;
    off_t last = reader->size - (off_t)sizeof header;
    if (last > 0 && read_chunk_header(reader, last, &header) && header.kind == CHUNK_END)
        return (struct store_span){header.start_ns, header.end_ns};
    struct progress before = reader->progress;
    struct store_span span = {0};
    for (; next_chunk(reader, &header); reader->progress.offset = chunk_end(reader, &header))
        format_widen_span(&span, header.start_ns, header.end_ns);
    reader->progress = before;
    return span;
}

/* Moves to the start of the first segment that has an event worth keeping. */
static void skip_old_segments(struct store_reader *reader)
{
    int64_t end_ns = find_span(reader).end_ns;
    if (end_ns <= reader->keep_ns)
        return;
    struct progress *progress = &reader->progress;
    progress->oldest_ns = end_ns - reader->keep_ns;
    struct progress start = *progress;
    struct chunk_header header;
    for (; next_chunk(reader, &header); progress->offset = chunk_end(reader, &header)) {
        if (header.segment != start.segment_number) {
            start = *progress;
            start.segment_number = header.segment;
        }
        if (header.end_ns >= start.oldest_ns)
            break;
    }
    *progress = start;
}

static void enter_segment(struct store_reader *reader, uint32_t number)
{
    struct progress *progress = &reader->progress;
    if (number != progress->segment_number)
        segment_reset(&reader->segment);
    progress->segment_number = number;
    if (progress->unplaced_bytes > 0)
        segment_lose(&reader->segment, progress->unplaced_bytes);
    progress->unplaced_bytes = 0;
}

static bool add_payload(struct store_reader *reader, const struct chunk_header *header,
                        struct profile *profile)
{
    uint8_t *stored = xmalloc(header->stored_size);
    uint8_t *raw = xmalloc(header->raw_size);
    bool sound = read_at(reader, reader->progress.offset + (off_t)sizeof *header, stored,
                         header->stored_size) == header->stored_size &&
                 format_unpack_chunk(header, stored, raw);
    if (sound) {
        enter_segment(reader, header->segment);
        sound = segment_add_sections(&reader->segment, profile, raw, header->raw_size);
    }
    free(stored);
    free(raw);
    return sound;
}

static bool add_chunk(struct store_reader *reader, const struct chunk_header *header,
                      struct profile *profile, struct error *error)
{
    struct progress *progress = &reader->progress;
    off_t end = chunk_end(reader, header);
    if (header->kind == CHUNK_END) {
        progress->ended = true;
        progress->complete = (header->flags & CHUNK_COMPLETE) != 0;
    } else if (header->kind == CHUNK_SECTIONS) {
        bool is_old = header->end_ns != 0 && header->end_ns < progress->oldest_ns;
        if (!is_old && !add_payload(reader, header, profile))
            skip_damage(progress, end);
    } else if ((header->flags & CHUNK_OPTIONAL) == 0) {
        return error_set(error, "%s needs chunks of kind %u. Open it with a newer pyshim",
                         reader->path, header->kind);
    }
    progress->offset = end;
    return true;
}

static void note_incomplete(struct profile *profile, char *note)
{
    profile->complete = false;
    profile_note(profile, note);
    free(note);
}

/* Says how the file ended, unless it ended well. */
static void finish(struct store_reader *reader, struct profile *profile)
{
    struct progress *progress = &reader->progress;
    const char *name = lbasename(reader->path);
    progress->finished = true;
    if (progress->ended && progress->offset < reader->size)
        skip_damage(progress, reader->size);
    if (progress->damaged_bytes > 0)
        note_incomplete(profile,
                        xasprintf("%s is damaged: %" PRIu64 " bytes were skipped, the first at "
                                  "byte %jd. The rest was read.",
                                  name, progress->damaged_bytes, (intmax_t)progress->first_damage));
    if (!progress->ended)
        note_incomplete(profile,
                        xasprintf("%s is cut short after %jd bytes: its recorder was killed, the "
                                  "disk was full, or this is a partial copy. Its whole chunks "
                                  "were read.",
                                  name, (intmax_t)reader->size));
    else if (!progress->complete)
        note_incomplete(profile, xasprintf("%s does not hold the whole run.", name));
}

bool store_reader_update(struct store_reader *reader, struct profile *profile, struct error *error)
{
    struct progress *progress = &reader->progress;
    if (reader->epoch != profile->epoch) {
        reader->epoch = profile->epoch;
        *progress = (struct progress){0};
        segment_reset(&reader->segment);
    }
    if (progress->finished)
        return true;
    /* In this order, a file without a recorder has reached its final size. */
    bool growing = has_recorder(reader);
    measure(reader);
    bool starts = progress->offset == 0;
    if (starts && !read_file_header(reader, error))
        return false;
    if (starts && reader->keep_ns > 0)
        skip_old_segments(reader);
    struct chunk_header header;
    while (!progress->ended && next_chunk(reader, &header)) {
        if (!add_chunk(reader, &header, profile, error))
            return false;
        if (reader->shows_progress)
            progress_show("reading", (size_t)progress->offset, (size_t)reader->size);
    }
    if (progress->ended || !growing)
        finish(reader, profile);
    return check_reads(reader, error);
}

bool store_load(struct profile *profile, const char *path, struct error *error)
{
    struct store_reader *reader = store_reader_open(path, error);
    if (reader == NULL)
        return false;
    reader->shows_progress = true;
    wait_for_recorder(reader);
    bool done = store_reader_update(reader, profile, error);
    if (done && !reader->progress.finished)
        note_incomplete(profile, xasprintf("%s is still being recorded. This is the run so far.",
                                           lbasename(path)));
    store_reader_close(reader);
    return done;
}

bool store_read_span(const char *path, struct store_span *span, struct error *error)
{
    struct store_reader *reader = store_reader_open(path, error);
    if (reader == NULL)
        return false;
    bool done = read_file_header(reader, error);
    if (done)
        *span = find_span(reader);
    done = done && check_reads(reader, error);
    store_reader_close(reader);
    return done;
}

bool store_is_capture(const char *path)
{
    struct error ignored;
    struct stat status;
    /* Opening a named pipe would release whoever waits at its other end. */
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    struct store_reader *reader = store_reader_open(path, &ignored);
    struct file_header header = {0};
    if (reader != NULL)
        read_at(reader, 0, &header, sizeof header);
    store_reader_close(reader);
    return memcmp(header.magic, FORMAT_MAGIC, sizeof header.magic) == 0;
}
