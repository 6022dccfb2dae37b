/* Writes a capture of any size, shaped like that of a large Python program with extensions:
 *     synthesize FILE SAMPLES STACKS [RANK]
 * Captures of different ranks have the same code, and different samples. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/containers.h"
#include "store/writer.h"

enum {
    PYTHON_FUNCTIONS = 2000,
    NATIVE_FUNCTIONS = 3000,
    LINES = 8,
    FILES = 200,
    OWN_FILES = 40,
    THREADS = 8,
    DEEPEST_CALLS = 30,
    PERIOD_NS = 1003009,
    BATCH_SAMPLES = 10000,
};

#define START_NS INT64_C(1800000000000000000)

struct maker {
    struct profile *profile;
    unsigned short random[3];
    module_id interpreter, extension;
    frame_id call, evaluation;
};

/* A stack that ends in a Python frame. */
struct caller {
    stack_id stack;
    uint32_t calls;
};

static uint32_t pick(struct maker *maker, size_t count)
{
    return (uint32_t)(erand48(maker->random) * (double)count);
}

/* Takes over `text`. */
static string_id keep(struct maker *maker, char *text)
{
    string_id id = profile_string(maker->profile, text);
    free(text);
    return id;
}

static frame_id native_frame(struct maker *maker, module_id module, uint32_t number, char *name,
                             uint32_t line)
{
    struct profile *profile = maker->profile;
    frame_id frame = profile_native_frame(profile, module, number * 256ULL + line * 8ULL);
    struct function function = {.name = keep(maker, name),
                                .file = keep(maker, xasprintf("/src/part%u.cpp", number % FILES)),
                                .first_line = number,
                                .module = module};
    struct place place = {profile_function(profile, function), function.file, number + line, 0, 0};
    profile_name_frame(profile, frame, profile_place(profile, place));
    return frame;
}

static frame_id extension_frame(struct maker *maker)
{
    uint32_t number = pick(maker, NATIVE_FUNCTIONS);
    char *name = xasprintf("void engine::step%u<float, 3>(std::vector<float> const&)", number);
    return native_frame(maker, maker->extension, number, name, 1 + pick(maker, LINES));
}

static frame_id python_frame(struct maker *maker)
{
    struct profile *profile = maker->profile;
    uint32_t number = pick(maker, PYTHON_FUNCTIONS), line = number + 1 + pick(maker, LINES);
    const char *folder = number % FILES < OWN_FILES ? "/srv/app" : "/srv/site-packages/library";
    struct function function = {.kind = FUNCTION_PYTHON,
                                .name = keep(maker, xasprintf("Service.handle_%u", number)),
                                .file =
                                    keep(maker, xasprintf("%s/part%u.py", folder, number % FILES)),
                                .first_line = number};
    struct place place = {profile_function(profile, function), function.file, line, 0,
                          keep(maker, xasprintf("    result = step(data, %u)", line))};
    return profile_place_frame(profile, profile_place(profile, place));
}

/* Each stack leaves an earlier one for a few calls of its own in Python, then in the extension. */
static stack_id *make_stacks(struct maker *maker, size_t count)
{
    struct profile *profile = maker->profile;
    struct caller *callers = NULL;
    stack_id *leaves = NULL;
    arrput(callers, (struct caller){0});
    while (arrlenu(leaves) < count) {
        struct caller at = callers[pick(maker, arrlenu(callers))];
        for (uint32_t calls = 1 + pick(maker, 4); calls && at.calls < DEEPEST_CALLS; calls--) {
            at.stack = profile_stack(profile, at.stack, maker->call);
            at.stack = profile_stack(profile, at.stack, maker->evaluation);
            at.stack = profile_stack(profile, at.stack, python_frame(maker));
            at.calls++;
            arrput(callers, at);
        }
        for (uint32_t calls = 1 + pick(maker, 8); calls; calls--)
            at.stack = profile_stack(profile, at.stack, extension_frame(maker));
        arrput(leaves, at.stack);
    }
    arrfree(callers);
    return leaves;
}

static struct maker start_maker(void)
{
    struct maker maker = {.profile = profile_new(), .random = {1, 2, 3}};
    struct profile *profile = maker.profile;
    maker.interpreter =
        profile_module(profile, (struct module){.path = profile_string(profile, "/bin/python3"),
                                                .flags = MODULE_PROGRAM | MODULE_INTERPRETER});
    maker.extension =
        profile_module(profile, (struct module){.path = profile_string(profile, "/srv/engine.so")});
    maker.call = native_frame(&maker, maker.interpreter, 1, xstrdup("PyObject_Vectorcall"), 1);
    maker.evaluation =
        native_frame(&maker, maker.interpreter, 2, xstrdup("_PyEval_EvalFrameDefault"), 1);
    return maker;
}

static void add_process(struct maker *maker, int32_t rank, int64_t samples)
{
    struct profile *profile = maker->profile;
    process_id id = profile_process(profile, rank + 2);
    struct process *process = &profile->processes[id];
    process->pid = 1000 + rank;
    process->rank = rank;
    process->command = profile_string(profile, "python3 app.py");
    process->folder = profile_string(profile, "/srv/app");
    process->host = keep(maker, xasprintf("node%" PRId32, rank / 32));
    process->start_ns = START_NS;
    process->end_ns = START_NS + (samples / THREADS + 1) * PERIOD_NS;
    process->period_ns = PERIOD_NS;
    process->counters[COUNTER_CPU_NS] = samples * PERIOD_NS;
    process->counters[COUNTER_PERF_SAMPLES] = samples;
    for (uint32_t i = 0; i < THREADS; i++) {
        thread_id thread = profile_thread(profile, id, i + 1);
        profile->threads[thread].tid = process->pid + (int32_t)i;
        profile->threads[thread].name = keep(maker, xasprintf("worker-%u", i));
    }
    maker->random[0] += rank;
}

/* Every stack is sampled once, and the rest of the samples favour some. */
static bool write_samples(struct maker *maker, const stack_id *leaves, int64_t samples,
                          struct store_writer *writer, struct error *error)
{
    for (int64_t i = 0; i < samples; i++) {
        size_t leaf = i < arrlen(leaves) ? i : pick(maker, 1 + pick(maker, arrlenu(leaves)));
        struct event event = {.time_ns = START_NS + (i / THREADS + 1) * PERIOD_NS,
                              .value = PERIOD_NS,
                              .thread = 1 + i % THREADS,
                              .stack = leaves[leaf]};
        arrput(maker->profile->events, event);
        if (i % BATCH_SAMPLES == 0 && !store_writer_flush(writer, maker->profile, error))
            return false;
    }
    return store_writer_flush(writer, maker->profile, error);
}

int main(int argc, char **argv)
{
    if (argc < 4 || strtol(argv[3], NULL, 10) < 1) {
        fputs("usage: synthesize FILE SAMPLES STACKS [RANK]\n", stderr);
        return 2;
    }
    int64_t samples = strtoll(argv[2], NULL, 10);
    struct maker maker = start_maker();
    stack_id *leaves = make_stacks(&maker, strtoul(argv[3], NULL, 10));
    add_process(&maker, argc > 4 ? (int32_t)strtol(argv[4], NULL, 10) : -1, samples);
    struct store_writer *writer = store_writer_new(creat(argv[1], 0600));
    struct error error;
    if (!write_samples(&maker, leaves, samples, writer, &error) ||
        !store_writer_close(writer, true, &error)) {
        fprintf(stderr, "%s: %s\n", argv[1], error.text);
        return 1;
    }
    return 0;
}
