#include "output/info.h"

#include <inttypes.h>

#include "base/containers.h"
#include "base/json.h"
#include "base/moment.h"
#include "output/quality_text.h"

enum {
    MOST_ROWS = 20
};

static const char *const counter_keys[COUNTER_COUNT] = {
    [COUNTER_CPU_NS] = "cpu_used_ns",
    [COUNTER_PERF_SAMPLES] = "perf_samples",
    [COUNTER_TICK_SAMPLES] = "timer_samples",
    [COUNTER_LOST] = "lost",
    [COUNTER_LOST_NS] = "lost_ns",
    [COUNTER_SKIPPED] = "skipped",
    [COUNTER_NATIVE_CUT] = "native_cut",
    [COUNTER_PYTHON_CUT] = "python_cut",
    [COUNTER_COLD] = "cold",
    [COUNTER_DAMAGED] = "damaged",
};

static json_t *string_json(const struct profile *profile, string_id id)
{
    return json_of_text(profile->strings[id]);
}

static json_t *process_json(const struct profile *profile, const struct process *process)
{
    json_t *object = json_pack(
        "{si si so so so so so sI sI s[]}", "pid", process->pid, "parent_pid", process->parent_pid,
        "command", string_json(profile, process->command), "folder",
        string_json(profile, process->folder), "host", string_json(profile, process->host),
        "python", string_json(profile, process->python), "rank",
        process->rank < 0 ? json_null() : json_integer(process->rank), "start_ns",
        (json_int_t)process->start_ns, "end_ns", (json_int_t)process->end_ns, "threads");
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        json_object_set_new(object, counter_keys[i],
                            json_integer((json_int_t)process->counters[i]));
    return object;
}

static json_t *processes_json(const struct profile *profile)
{
    json_t *processes = json_array();
    for (size_t i = 1; i < arrlenu(profile->processes); i++)
        json_array_append_new(processes, process_json(profile, &profile->processes[i]));
    for (size_t i = 1; i < arrlenu(profile->threads); i++) {
        const struct thread *thread = &profile->threads[i];
        json_array_append_new(
            json_object_get(json_array_get(processes, thread->process - 1), "threads"),
            json_pack("{si so sI sI sI}", "tid", thread->tid, "name",
                      string_json(profile, thread->name), "start_ns", (json_int_t)thread->start_ns,
                      "end_ns", (json_int_t)thread->end_ns, "cpu_used_ns",
                      (json_int_t)thread->cpu_ns));
    }
    return processes;
}

static json_t *modules_json(const struct profile *profile)
{
    json_t *modules = json_array();
    for (size_t i = 1; i < arrlenu(profile->modules); i++)
        json_array_append_new(
            modules, json_pack("{so so}", "path", string_json(profile, profile->modules[i].path),
                               "build_id", string_json(profile, profile->modules[i].build_id)));
    return modules;
}

static const char *mark_text(const struct profile *profile, const struct event *event)
{
    return event->kind == EVENT_MARK ? profile_label_value(profile, event->labels, LABEL_MARK)
                                     : NULL;
}

static json_t *marks_json(const struct profile *profile)
{
    json_t *marks = json_array();
    for (size_t i = 0; i < arrlenu(profile->events); i++) {
        const struct event *event = &profile->events[i];
        const char *text = mark_text(profile, event);
        if (text)
            json_array_append_new(marks, json_pack("{sI so}", "time_ns", (json_int_t)event->time_ns,
                                                   "text", json_of_text(text)));
    }
    return marks;
}

void info_write_json(const struct profile *profile, char **files, FILE *out)
{
    struct quality quality = quality_measure(profile);
    json_t *info =
        json_pack("{sb ss sI sI sI sI sI}", "complete", profile->complete, "clock", quality.clock,
                  "samples", (json_int_t)quality.samples, "cpu_ns", (json_int_t)quality.seen_ns,
                  "period_ns", (json_int_t)quality.period_ns, "start_ns",
                  (json_int_t)quality.start_ns, "end_ns", (json_int_t)quality.end_ns);
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        json_object_set_new(info, counter_keys[i], json_integer(quality.counters[i]));
    json_t *paths = json_array(), *recorded = json_array(), *notes = json_array();
    for (size_t i = 0; i < arrlenu(files); i++)
        json_array_append_new(paths, json_of_text(files[i]));
    for (size_t i = 0; i < METRIC_COUNT; i++)
        if (metric_recorded(&metrics[i], profile))
            json_array_append_new(recorded, json_string(metrics[i].name));
    for (size_t i = 0; i < arrlenu(profile->notes); i++)
        json_array_append_new(notes, string_json(profile, profile->notes[i]));
    json_object_update_new(info,
                           json_pack("{so so so so so so}", "files", paths, "metrics", recorded,
                                     "notes", notes, "marks", marks_json(profile), "processes",
                                     processes_json(profile), "modules", modules_json(profile)));
    json_dumpf(info, out, JSON_INDENT(2));
    putc('\n', out);
    json_decref(info);
}

static void add_processes(const struct profile *profile, struct sheet *sheet)
{
    static const struct column columns[] = {
        {NULL, "pid", COLUMN_TEXT, 0},     {NULL, "CPU", COLUMN_TIME, 0},
        {NULL, "Python", COLUMN_TEXT, 0},  {NULL, "host", COLUMN_TEXT, COLUMN_OPTIONAL},
        {NULL, "command", COLUMN_TEXT, 0},
    };
    struct table *table = sheet_table(sheet, NULL, "Processes", columns, ARRAY_SIZE(columns));
    size_t count = arrlenu(profile->processes) - 1;
    for (size_t i = 1; i <= count && i <= MOST_ROWS; i++) {
        const struct process *process = &profile->processes[i];
        table_format(table, "%" PRId32, process->pid);
        table_number(table, (int64_t)process->counters[COUNTER_CPU_NS]);
        table_text(table, profile->strings[process->python]);
        table_text(table, profile->strings[process->host]);
        table_text(table, profile->strings[process->command]);
    }
    if (count > MOST_ROWS)
        sheet_say(sheet, "`pyshim report --view processes` lists all %zu.", count);
}

static void add_marks(const struct profile *profile, int64_t start_ns, struct sheet *sheet)
{
    static const struct column columns[] = {{NULL, "at", COLUMN_TIME, 0},
                                            {NULL, "mark", COLUMN_TEXT, 0}};
    struct table *table = sheet_table(sheet, NULL, "Marks", columns, ARRAY_SIZE(columns));
    for (size_t i = 0; i < arrlenu(profile->events) && table_rows(table) < MOST_ROWS; i++) {
        const char *text = mark_text(profile, &profile->events[i]);
        if (text && profile->events[i].time_ns > 0) {
            table_number(table, profile->events[i].time_ns - start_ns);
            table_text(table, text);
        }
    }
}

static void say_metrics(const struct profile *profile, struct sheet *sheet)
{
    char *names = xstrdup(metrics[0].name);
    for (size_t i = 1; i < METRIC_COUNT; i++)
        if (metric_recorded(&metrics[i], profile))
            names = reconcat(names, names, ", ", metrics[i].name, NULL);
    sheet_say(sheet, "Metrics: %s.", names);
    free(names);
}

void info_write_text(const struct profile *profile, char **files, FILE *out)
{
    struct quality quality = quality_measure(profile);
    struct sheet sheet = {.view = "info", .metric = &metrics[METRIC_CPU]};
    const char *state = profile->complete ? "complete" : "incomplete";
    if (arrlen(files) == 1)
        sheet_say(&sheet, "%s: %s.", files[0], state);
    else
        sheet_say(&sheet, "%zu captures: %s.", arrlenu(files), state);
    if (quality.start_ns && quality.period_ns > 0)
        sheet_say(&sheet, "Started %s and ran for %s, sampled at %.0f Hz.",
                  moment_format(quality.start_ns).text,
                  quantity_time(quality.end_ns - quality.start_ns).text,
                  1e9 / (double)quality.period_ns);
    say_metrics(profile, &sheet);
    quality_say(profile, &quality, &sheet);
    add_processes(profile, &sheet);
    add_marks(profile, quality.start_ns, &sheet);
    sheets_write(&sheet, 1, SHEET_TEXT, out);
    sheet_free(&sheet);
}
