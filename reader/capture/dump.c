#include "capture/dump.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "analysis/display.h"
#include "analysis/states.h"
#include "base/containers.h"
#include "base/json.h"
#include "capture/look.h"
#include "capture/request.h"

#define LOOKS_MAX 5
#define SEND_WAIT_SECONDS 2

/* A running thread shows its native frames only in a sample. One this recent stands for now. */
#define SAMPLE_AGE_MAX_NS (100 * TIME_MS)

struct dumped {
    thread_id thread;
    struct look look;
};

static struct dumped dump_thread(struct image *image, uint32_t slot)
{
    struct look look = {0};
    for (int i = 0; i < LOOKS_MAX && !look.stack; i++)
        look = look_at(image, slot);
    const struct lane *lane = image_lane(image, slot);
    if (look.is_running && lane->last.stack && lane->last.epoch == lane->epoch &&
        lane->sampled.serial == lane->thread.serial &&
        time_now_ns(CLOCK_MONOTONIC) - lane->sampled_ns < SAMPLE_AGE_MAX_NS)
        look.stack = lane->last.stack;
    return (struct dumped){lane->thread_id, look};
}

static json_t *frames_of(struct display *display, stack_id stack)
{
    json_t *frames = json_array();
    for (uint32_t node = display_map(display, stack); node; node = display->nodes[node].parent) {
        const struct display_line *line = display_line_at(display, node);
        const struct display_function *function = display_function_at(display, node);
        char *label = display_line_label(display, display->nodes[node].line);
        json_array_append_new(frames,
                              json_pack("{so so so sI sb so}", "label", json_of_text(label),
                                        "function", json_of_text(function->name), "file",
                                        json_of_text(line->file), "line", (json_int_t)line->line,
                                        "python", function->kind == FUNCTION_PYTHON, "source",
                                        json_of_text(line->text + strspn(line->text, " \t"))));
        free(label);
    }
    return frames;
}

static json_t *describe(const struct image *image, struct display *display, struct dumped dumped)
{
    const struct profile *profile = display->profile;
    const struct thread *thread = &profile->threads[dumped.thread];
    const struct look *look = &dumped.look;
    enum event_kind state =
        look->is_running ? EVENT_USER : waits_state(profile, look->kind, look->stack);
    uint64_t waited_ns = time_now_ns(CLOCK_MONOTONIC) - look->since_ns;
    return json_pack(
        "{si so ss sb so so}", "tid", thread->tid, "name",
        json_of_text(profile->strings[thread->name]), "state", states_key(state), "holds_gil",
        look->holds_gil && !image->python.interpreter.free_threaded, "waited_ns",
        look->since_ns && !look->is_running ? json_integer((json_int_t)waited_ns) : json_null(),
        "frames", frames_of(display, look->stack));
}

static json_t *dump_process(struct image *image, bool all_frames)
{
    struct profile *profile = image->recording->profile;
    const struct shared *shared = image->peer->shared;
    struct dumped *list = NULL;
    for (uint32_t slot = 0; slot < MIN(shared->slot_count, SHARED_SLOTS_MAX); slot++)
        if (shared->slots[slot].tid)
            arrput(list, dump_thread(image, slot));
    namer_exchange(image->recording->namer, profile, true);
    const struct process *process = image_process(image);
    struct display *display = display_new(profile, &(struct display_options){all_frames, 0, NULL});
    json_t *threads = json_array();
    for (size_t i = 0; i < arrlenu(list); i++)
        json_array_append_new(threads, describe(image, display, list[i]));
    display_free(display);
    arrfree(list);
    return json_pack("{si so ss so}", "pid", process->pid, "command",
                     json_of_text(profile->strings[process->command]), "python",
                     profile->strings[process->python], "threads", threads);
}

void dump_answer(struct image *image, bool all_frames, int connection)
{
    json_t *dump = dump_process(image, all_frames);
    char *text = json_dumps(dump, JSON_COMPACT);
    json_decref(dump);
    fcntl(connection, F_SETFL, 0);
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){SEND_WAIT_SECONDS, 0},
               sizeof(struct timeval));
    size_t size = text ? strlen(text) : 0;
    for (size_t at = 0; at < size; at += REQUEST_PART_BYTES)
        if (send(connection, text + at, MIN(size - at, REQUEST_PART_BYTES), MSG_NOSIGNAL) < 0)
            break;
    free(text);
    close(connection);
}
