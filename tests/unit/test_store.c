/* The capture file: what goes in comes out, whatever happens to the file. */
#include "base/containers.h"
#include "store/format.h"
#include "store/schema.h"
#include "store/writer.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

#include <cmocka.h>

#define START_NS INT64_C(1700000000000000000)

struct file {
    int fd;
    char path[32];
};

static struct error error;
static int64_t now_ns;

static struct file new_file(void)
{
    struct file file = {.fd = memfd_create("capture", 0)};
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    now_ns = START_NS;
    return file;
}

static off_t size_of(const struct file *file)
{
    return lseek(file->fd, 0, SEEK_END);
}

static struct store_writer *locked_writer(const struct file *file)
{
    int fd = open(file->path, O_WRONLY);
    assert_int_equal(flock(fd, LOCK_EX), 0);
    return store_writer_new(fd);
}

static struct profile *load(const struct file *file)
{
    struct profile *profile = profile_new();
    assert_true(store_load(profile, file->path, &error));
    return profile;
}

static bool has_note(const struct profile *profile, const char *part)
{
    for (size_t i = 0; i < arrlenu(profile->notes); i++)
        if (strstr(profile->strings[profile->notes[i]], part) != NULL)
            return true;
    return false;
}

static uint32_t pick(size_t count)
{
    return (uint32_t)(drand48() * (double)count);
}

static string_id any_string(struct profile *profile)
{
    char text[32];
    snprintf(text, sizeof text, "name\xff\n%u", pick(300));
    return profile_string(profile, text);
}

static frame_id any_frame(struct profile *profile)
{
    struct module module = {any_string(profile), any_string(profile), pick(9999), -5, pick(32)};
    struct source source = {any_string(profile), any_string(profile), UINT64_MAX - pick(9)};
    struct function function = {pick(3),
                                any_string(profile),
                                any_string(profile),
                                pick(99),
                                profile_module(profile, module),
                                profile_source(profile, source)};
    place_id place = profile_place(
        profile, (struct place){profile_function(profile, function), any_string(profile), pick(999),
                                pick(arrlenu(profile->places)), any_string(profile)});
    if (pick(2) == 0)
        return profile_place_frame(profile, place);
    frame_id frame = profile_native_frame(profile, function.module, (uint64_t)mrand48());
    profile_name_frame(profile, frame, pick(4) == 0 ? 0 : place);
    return frame;
}

static thread_id any_thread(struct profile *profile)
{
    uint32_t number = 1 + pick(3);
    process_id id = profile_process(profile, UINT64_MAX - number);
    string_id text = profile_string(profile, "text");
    profile->processes[id] = (struct process){
        UINT64_MAX - number, (int32_t)number, 1,   text, text, text, text, -1, START_NS,
        START_NS + 5,        1003009,         {0}, true};
    thread_id thread = profile_thread(profile, id, number);
    profile->threads[thread] =
        (struct thread){id, number, 7, text, START_NS, START_NS + 1, number, true};
    return thread;
}

static void add_events(struct profile *profile, int count, int frames)
{
    for (int i = 0; i < frames; i++)
        any_frame(profile);
    for (int i = 0; i < count; i++) {
        stack_id stack = pick(arrlenu(profile->stacks));
        for (uint32_t depth = pick(4); depth > 0; depth--)
            stack = profile_stack(profile, stack, 1 + pick(arrlenu(profile->frames) - 1));
        now_ns += ((int64_t)pick(3000) - 500) * 1000;
        struct event event = {.time_ns = now_ns, .value = 1000000 + pick(9999), .stack = stack};
        event.thread = any_thread(profile);
        event.kind = pick(EVENT_KIND_COUNT);
        event.flags = pick(2);
        event.value *= event.kind == EVENT_HELD ? -1 : 1;
        if (event.kind == EVENT_LOCK_WAIT) {
            event.cause_thread = any_thread(profile);
            event.cause_stack = pick(arrlenu(profile->stacks));
            event.labels = profile_label(
                profile, (struct label){pick(arrlenu(profile->labels)), any_string(profile), 0});
        }
        arrput(profile->events, event);
    }
}

/* Hashes of what entries mean, whatever their ids. They do not rely on the schema under test. */
#define HASH(...) XXH3_64bits((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))
#define TEXT(id) XXH3_64bits(profile->strings[id], strlen(profile->strings[id]))

static uint64_t hash_module(const struct profile *profile, module_id id)
{
    struct module m = profile->modules[id];
    return HASH(TEXT(m.path), TEXT(m.build_id), m.size, m.mtime_ns, m.flags);
}

static uint64_t hash_stack(const struct profile *profile, stack_id id)
{
    uint64_t hash = 0;
    for (; id != 0; id = profile->stacks[id].parent) {
        struct frame frame = profile->frames[profile->stacks[id].frame];
        hash = HASH(hash, frame.offset, hash_module(profile, frame.module));
        for (place_id at = frame.place; at != 0; at = profile->places[at].caller) {
            struct place p = profile->places[at];
            struct function f = profile->functions[p.function];
            struct source s = profile->sources[f.source];
            hash = HASH(hash, TEXT(p.file), p.line, TEXT(p.text), f.kind, TEXT(f.name),
                        TEXT(f.file), f.first_line, hash_module(profile, f.module), TEXT(s.path),
                        TEXT(s.text), s.hash);
        }
    }
    return hash;
}

static uint64_t hash_thread(const struct profile *profile, thread_id id)
{
    struct thread t = profile->threads[id];
    struct process p = profile->processes[t.process];
    return HASH(t.serial, t.tid, TEXT(t.name), t.start_ns, t.end_ns, t.cpu_ns, p.key, p.pid,
                p.parent_pid, TEXT(p.command), TEXT(p.folder), TEXT(p.host), TEXT(p.python), p.rank,
                p.start_ns, p.end_ns, p.period_ns);
}

static uint64_t hash_events(const struct profile *profile, uint64_t hash)
{
    for (size_t i = 0; i < arrlenu(profile->events); i++) {
        struct event e = profile->events[i];
        hash = HASH(hash, e.time_ns, e.value, e.kind, e.flags, hash_thread(profile, e.thread),
                    hash_stack(profile, e.stack), hash_thread(profile, e.cause_thread),
                    hash_stack(profile, e.cause_stack));
        for (label_id at = e.labels; at != 0; at = profile->labels[at].parent)
            hash = HASH(hash, TEXT(profile->labels[at].key), TEXT(profile->labels[at].value));
    }
    return hash;
}

/* Writes `flushes` times `count` events, with a new segment every third time. */
static uint64_t write_random(const struct file *file, long seed, int flushes, int count)
{
    srand48(seed);
    struct profile *profile = profile_new();
    struct store_writer *writer = locked_writer(file);
    uint64_t hash = 0;
    for (int i = 1; i <= flushes; i++) {
        add_events(profile, count, 1 + count / 20);
        hash = hash_events(profile, hash);
        assert_true(store_writer_flush(writer, profile, &error));
        assert_int_equal(arrlenu(profile->events), 0);
        if (i % 3 == 0)
            profile_clear(profile);
    }
    assert_true(store_writer_close(writer, true, &error));
    profile_free(profile);
    return hash;
}

static void every_field_comes_back(void **state)
{
    (void)state;
    for (long seed = 0; seed < 20; seed++) {
        struct file file = new_file();
        uint64_t hash =
            write_random(&file, seed, seed == 0 ? 1 : (int)seed % 8, seed == 0 ? 20000 : 99);
        struct profile *profile = load(&file);
        assert_true(profile->complete);
        assert_int_equal(hash_events(profile, 0), hash);
        profile_free(profile);
        close(file.fd);
    }
}

static void a_second_load_shares_every_entry(void **state)
{
    (void)state;
    struct file file = new_file();
    write_random(&file, 1, 5, 200);
    struct profile *profile = load(&file);
    size_t stacks = arrlenu(profile->stacks);
    assert_true(store_load(profile, file.path, &error));
    assert_int_equal(arrlenu(profile->stacks), stacks);
    assert_int_equal(arrlenu(profile->threads), 1 + 3);
    assert_int_equal(arrlenu(profile->events), 2000);
    profile_free(profile);
}

static void counters_add_up_and_names_follow(void **state)
{
    (void)state;
    struct file file = new_file();
    struct profile *profile = profile_new();
    struct store_writer *writer = locked_writer(&file);
    for (int segment = 0; segment < 2; segment++) {
        profile_clear(profile);
        module_id module = profile_module(profile, (struct module){.size = 1});
        frame_id frame = profile_native_frame(profile, module, 16);
        for (int flush = 0; flush < 3; flush++) {
            process_id id = profile_process(profile, 9);
            profile->processes[id].counters[COUNTER_DAMAGED] += 10;
            profile->processes[id].changed = true;
            assert_true(store_writer_flush(writer, profile, &error));
        }
        frame_id late = profile_marker(profile, "[late]");
        profile_name_frame(profile, frame, segment == 0 ? profile->frames[late].place : 0);
        profile_note(profile, "A note.");
        assert_true(store_writer_flush(writer, profile, &error));
    }
    assert_true(store_writer_close(writer, false, &error));
    profile_free(profile);
    profile = load(&file);
    assert_int_equal(profile->processes[1].counters[COUNTER_DAMAGED], 60);
    assert_int_not_equal(profile->frames[profile_native_frame(profile, 1, 16)].place, 0);
    assert_true(has_note(profile, "A note.") && !profile->complete);
    profile_free(profile);
}

static void a_cut_at_any_byte_keeps_the_whole_chunks(void **state)
{
    (void)state;
    struct file file = new_file();
    write_random(&file, 2, 4, 10);
    size_t count = 40;
    for (off_t size = size_of(&file) - 1; size >= 0; size--) {
        assert_int_equal(ftruncate(file.fd, size), 0);
        struct profile *profile = load(&file);
        assert_true(has_note(profile, "cut short") && !profile->complete);
        assert_true(arrlenu(profile->events) == count || arrlenu(profile->events) == count - 10);
        count = arrlenu(profile->events);
        profile_free(profile);
    }
    assert_int_equal(count, 0);
}

static void a_changed_byte_costs_at_most_its_chunk(void **state)
{
    (void)state;
    struct file file = new_file();
    write_random(&file, 3, 4, 10);
    for (off_t offset = 0; offset < size_of(&file); offset++) {
        uint8_t byte = 0;
        assert_int_equal(pread(file.fd, &byte, 1, offset), 1);
        assert_int_equal(pwrite(file.fd, &(uint8_t){byte ^ (1 + pick(255))}, 1, offset), 1);
        struct profile *profile = load(&file);
        assert_true(has_note(profile, "is damaged") && !profile->complete);
        assert_in_range(arrlenu(profile->events), 30, 40);
        hash_events(profile, 0); /* every id leads somewhere */
        profile_free(profile);
        assert_int_equal(pwrite(file.fd, &byte, 1, offset), 1);
    }
}

static bool load_chunk(struct profile *profile, struct chunk_header header, const char *raw,
                       size_t size)
{
    struct file file = new_file();
    struct file_header start = format_file_header(false);
    uint8_t *bytes = NULL;
    memcpy(arraddnptr(bytes, sizeof start), &start, sizeof start);
    format_append_chunk(&bytes, header, (const uint8_t *)raw, size);
    format_append_chunk(&bytes, (struct chunk_header){.kind = CHUNK_END, .flags = CHUNK_COMPLETE},
                        NULL, 0);
    assert_int_equal(write(file.fd, bytes, arrlenu(bytes)), arrlenu(bytes));
    arrfree(bytes);
    return store_load(profile, file.path, &error);
}

static void later_versions_are_read_or_refused(void **state)
{
    (void)state;
    struct profile *profile = profile_new();
    /* A table that is unknown, then strings with a further column. */
    const char sections[] = {99, 1, 1, 1, 7, TABLE_STRINGS, 1, 1, 2, 2, 7, 'h', 'i'};
    assert_true(load_chunk(profile, (struct chunk_header){.kind = CHUNK_SECTIONS}, sections,
                           sizeof sections));
    assert_true(
        load_chunk(profile, (struct chunk_header){.kind = 9, .flags = CHUNK_OPTIONAL}, "x", 1));
    assert_string_equal(profile->strings[1], "hi");
    assert_true(profile->complete);
    assert_false(load_chunk(profile, (struct chunk_header){.kind = 9}, "x", 1));
    assert_non_null(strstr(error.text, "newer pyshim"));

    struct file file = new_file();
    struct file_header header = format_file_header(false);
    header.features = 4;
    header.checksum = XXH32(&header, offsetof(struct file_header, checksum), 0);
    assert_int_equal(write(file.fd, &header, sizeof header), sizeof header);
    assert_false(store_load(profile, file.path, &error));
    assert_non_null(strstr(error.text, "newer pyshim"));
    assert_int_equal(pwrite(file.fd, "import os", 9, 0), 9);
    assert_false(store_load(profile, file.path, &error));
    assert_non_null(strstr(error.text, "not a pyshim capture"));
    profile_free(profile);
}

static void a_growing_file_is_followed(void **state)
{
    (void)state;
    struct file file = new_file();
    struct profile *written = profile_new(), *read = profile_new();
    struct store_writer *writer = locked_writer(&file);
    struct store_reader *reader = store_reader_open(file.path, &error);
    struct store_span span, closed_span;
    uint64_t hash = 0;
    assert_true(store_writer_set_running(writer, true, &error));
    for (int i = 0; i < 5; i++) {
        assert_true(store_reader_update(reader, read, &error));
        assert_int_equal(hash_events(read, 0), hash);
        assert_true(read->complete && !store_reader_finished(reader));
        add_events(written, 50, 5);
        hash = hash_events(written, hash);
        assert_true(store_writer_flush(writer, written, &error));
    }
    struct profile *early = load(&file);
    assert_true(has_note(early, "still being recorded") && !early->complete);
    assert_true(store_read_span(file.path, &span, &error));
    assert_true(store_writer_close(writer, true, &error));
    assert_true(store_read_span(file.path, &closed_span, &error));
    assert_memory_equal(&span, &closed_span, sizeof span);
    assert_in_range(now_ns, span.start_ns, span.end_ns);
    profile_clear(read);
    assert_true(store_reader_update(reader, read, &error));
    assert_true(read->complete && store_reader_finished(reader));
    assert_int_equal(hash_events(read, 0), hash);
    store_reader_close(reader);
    profile_free(written);
    profile_free(read);
    profile_free(early);
}

static void only_the_last_span_is_read(void **state)
{
    (void)state;
    struct file file = new_file();
    write_random(&file, 4, 9, 100); /* three segments, of about 0.1 s a flush */
    struct profile *whole = load(&file), *last = profile_new();
    struct store_reader *reader = store_reader_open(file.path, &error);
    store_reader_keep_last(reader, 150 * 1000 * 1000);
    assert_true(store_reader_update(reader, last, &error) && last->complete);
    arrdeln(whole->events, 0, 700);
    assert_int_equal(hash_events(last, 0), hash_events(whole, 0));
    assert_true(arrlenu(last->stacks) < arrlenu(whole->stacks) / 2);
    store_reader_close(reader);
    profile_free(whole);
    profile_free(last);
}

static void a_finishing_recorder_is_waited_for(void **state)
{
    (void)state;
    struct file file = new_file();
    int fd = open(file.path, O_WRONLY);
    assert_int_equal(flock(fd, LOCK_EX), 0);
    pid_t child = fork();
    if (child == 0) {
        usleep(150 * 1000);
        _exit(store_writer_close(store_writer_new(fd), true, &error) ? 0 : 1);
    }
    close(fd);
    struct profile *profile = load(&file);
    assert_true(profile->complete);
    assert_int_equal(waitpid(child, NULL, 0), child);
    profile_free(profile);
}

static void a_full_disk_loses_nothing_that_was_flushed(void **state)
{
    (void)state;
    struct file file = new_file();
    struct profile *profile = profile_new();
    struct store_writer *writer = locked_writer(&file);
    struct rlimit limit;
    add_events(profile, 100, 5);
    uint64_t hash = hash_events(profile, 0);
    assert_true(store_writer_set_running(writer, true, &error));
    assert_true(store_writer_flush(writer, profile, &error));
    add_events(profile, 100, 5);
    uint64_t final_hash = hash_events(profile, hash);

    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){size_of(&file) + 77, limit.rlim_max});
    bool flushed = store_writer_flush(writer, profile, &error);
    setrlimit(RLIMIT_FSIZE, &limit);
    assert_false(flushed);
    struct profile *partial = load(&file);
    assert_int_equal(hash_events(partial, 0), hash);

    assert_true(store_writer_close(writer, true, &error));
    struct profile *whole = load(&file);
    assert_true(whole->complete);
    assert_int_equal(hash_events(whole, 0), final_hash);
    profile_free(profile);
    profile_free(partial);
    profile_free(whole);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_field_comes_back),
        cmocka_unit_test(a_second_load_shares_every_entry),
        cmocka_unit_test(counters_add_up_and_names_follow),
        cmocka_unit_test(a_cut_at_any_byte_keeps_the_whole_chunks),
        cmocka_unit_test(a_changed_byte_costs_at_most_its_chunk),
        cmocka_unit_test(later_versions_are_read_or_refused),
        cmocka_unit_test(a_growing_file_is_followed),
        cmocka_unit_test(only_the_last_span_is_read),
        cmocka_unit_test(a_finishing_recorder_is_waited_for),
        cmocka_unit_test(a_full_disk_loses_nothing_that_was_flushed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
