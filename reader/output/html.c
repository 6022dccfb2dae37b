/* The HTML report: the page of reader/viewer/, followed by its data as JSON. */
#include "analysis/quality.h"
#include "base/progress.h"
#include "base/quantity.h"
#include "output/format.h"
#include "output/html_page.h"
#include "output/view.h"

enum {
    MEMORY_STEPS = 2000,
    MAX_MARKS = 10000,
    MAX_CHANGES = 5000,
    SHEET_ROWS = 30,
};

__asm__(".pushsection .rodata\n"
        "viewer_page: .incbin \"" VIEWER_PAGE "\"\n"
        ".byte 0\n"
        ".popsection");
extern const char viewer_page[] __attribute__((visibility("hidden")));

/* Without a "<", no text can end the script element that holds it. */
static int write_json(const char *text, size_t size, void *out)
{
    for (const char *angle; (angle = memchr(text, '<', size)) != NULL; text = angle + 1) {
        fwrite(text, 1, angle - text, out);
        fputs("\\u003c", out);
        size -= angle + 1 - text;
    }
    fwrite(text, 1, size, out);
    return 0;
}

static struct page start_page(void)
{
    struct page page = {.datasets = json_array(), .sources = json_pack("[{}]")};
    string_table_add(&page.strings, "");
    return page;
}

/* Takes over `page` and `payload`. */
static void finish_page(struct page *page, json_t *payload, FILE *out)
{
    json_t *strings = json_array();
    for (size_t i = 0; i < arrlenu(page->strings.texts); i++)
        json_array_append_new(strings, json_string_nocheck(page->strings.texts[i]));
    json_object_set_new(payload, "strings", strings);
    json_object_set_new(payload, "datasets", page->datasets);
    json_object_set_new(payload, "sources", page->sources);
    progress_clear();
    fputs(viewer_page, out);
    fputs("<script id=\"payload\" type=\"application/json\">", out);
    json_dump_callback(payload, write_json, out, JSON_COMPACT);
    fputs("</script>\n</body>\n</html>\n", out);
    json_decref(payload);
    string_table_free(&page->strings);
    string_table_free(&page->source_keys);
    free(page->instructions);
}

static json_t *command_of(const struct profile *profile)
{
    return json_of_text(profile->strings[quality_first_process(profile)->command]);
}

static void add_notes(json_t *notes, const struct profile *profile)
{
    for (size_t i = 0; i < arrlenu(profile->notes); i++)
        json_array_append_new(notes, json_of_text(profile->strings[profile->notes[i]]));
}

static json_t *list_facts(const struct analysis *analysis, const struct quality *quality)
{
    const struct profile *profile = analysis->profile;
    string_id python = quality_first_process(profile)->python;
    json_t *facts = json_array();
    json_array_append_new(
        facts,
        json_sprintf("A run of %s", quantity_time(quality->end_ns - quality->start_ns).text));
    json_array_append_new(
        facts, json_sprintf("%s of CPU seen, of %s used", quantity_time(quality->seen_ns).text,
                            quantity_time(quality->counters[COUNTER_CPU_NS]).text));
    json_array_append_new(facts,
                          json_sprintf("%s samples by the %s clock, %s lost",
                                       quantity_count(quality->samples).text, quality->clock,
                                       quantity_count(quality->counters[COUNTER_LOST]).text));
    if (python != 0)
        json_array_append_new(facts, json_sprintf("Python %s", profile->strings[python]));
    if (!filter_is_empty(&analysis->query.filter))
        json_array_append_new(facts, json_string("filtered on export"));
    return facts;
}

static json_t *make_sheet(const struct view *view, const struct analysis *analysis)
{
    struct sheet sheet = {
        .view = view->name, .metric = analysis->query.metric, .total = analysis->total};
    view->build(analysis, &(struct view_options){.limit = SHEET_ROWS}, &sheet);
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (stream == NULL)
        xmalloc_failed(BUFSIZ);
    sheets_write(&sheet, 1, SHEET_TEXT, stream);
    fclose(stream);
    json_t *made = json_pack("{ss so}", "name", view->name, "text", json_of_text(text));
    free(text);
    sheet_free(&sheet);
    return made;
}

/* The views that say what the page's own do not, each with the metric that gives it something to
 * say. It may weigh another. */
static void add_sheets(json_t *sheets, const struct analysis *analysis)
{
    static const struct {
        const char *view;
        enum metric_id metric;
    } wanted[] = {{"summary", METRIC_CPU},  {"modules", METRIC_CPU}, {"processes", METRIC_CPU},
                  {"threads", METRIC_CPU},  {"waits", METRIC_WALL},  {"memory", METRIC_PEAK},
                  {"asyncio", METRIC_AWAIT}};
    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
        if (analysis->query.metric != &metrics[wanted[i].metric])
            continue;
        const struct view *view = view_find(wanted[i].view);
        struct query query = analysis->query;
        query.metric = view->metric ?: query.metric;
        query.group_by = NULL;
        struct analysis *made =
            query.metric != analysis->query.metric ? analysis_new(analysis->profile, &query) : NULL;
        json_array_append_new(sheets, make_sheet(view, made ?: analysis));
        analysis_free(made);
    }
}

/* A dataset for each metric that was recorded. CPU comes first, and brings the assembly. */
static void add_metrics(struct page *page, json_t *payload, const struct analysis *asked)
{
    json_t *sheets = json_array();
    for (const struct metric *metric = metrics; metric < metrics + METRIC_COUNT; metric++) {
        struct analysis *made = NULL;
        if (metric == asked->query.metric) {
            json_object_set_new(payload, "first",
                                json_integer((json_int_t)json_array_size(page->datasets)));
        } else if (metric_recorded(metric, asked->profile)) {
            struct query query = asked->query;
            query.metric = metric;
            made = analysis_new(asked->profile, &query);
        } else {
            continue;
        }
        const struct analysis *analysis = made ?: asked;
        if (metric == &metrics[METRIC_CPU])
            json_object_set_new(payload, "assembly", page_assembly(page, analysis));
        page_add_dataset(page, analysis, SIDE_NEW, NULL);
        add_sheets(sheets, analysis);
        analysis_free(made);
    }
    json_object_set_new(payload, "sheets", sheets);
}

/* The highest total within each of equal steps of time. */
static json_t *list_memory(const struct analysis *analysis, enum event_kind kind, int64_t start_ns,
                           int64_t duration_ns)
{
    struct step_in_total *changes =
        selection_steps(analysis->profile, &analysis->query.filter, kind);
    json_t *list = json_array();
    double total = 0;
    size_t next = 0;
    for (int step = 0; changes != NULL && step <= MEMORY_STEPS; step++) {
        int64_t end_ns = start_ns + (int64_t)((double)duration_ns * step / MEMORY_STEPS);
        double highest = total;
        for (; next < arrlenu(changes) && changes[next].time_ns <= end_ns; next++) {
            total += (double)changes[next].bytes;
            highest = total > highest ? total : highest;
        }
        if (step > 0)
            json_array_append_new(list, json_real(highest));
    }
    arrfree(changes);
    return list;
}

static json_t *list_marks(const struct analysis *analysis, int64_t origin_ns)
{
    const struct event **marks = tracks_marks(analysis);
    json_t *list = json_array();
    for (size_t i = 0; i < arrlenu(marks) && i < MAX_MARKS; i++)
        json_array_append_new(list, json_pack("{sI so}", "ns",
                                              (json_int_t)(marks[i]->time_ns - origin_ns), "text",
                                              tracks_mark_text(analysis->profile, marks[i])));
    arrfree(marks);
    return list;
}

static void add_tasks(json_t *payload, const struct profile *profile)
{
    json_t *processes = json_array(), *threads = json_array();
    for (process_id id = 0; id < arrlenu(profile->processes); id++)
        json_array_append_new(processes, tracks_process_name(profile, id));
    for (thread_id id = 0; id < arrlenu(profile->threads); id++)
        json_array_append_new(threads,
                              json_pack("{so sI}", "name", tracks_thread_name(profile, id),
                                        "process", (json_int_t)profile->threads[id].process));
    json_object_set_new(payload, "processes", processes);
    json_object_set_new(payload, "threads", threads);
}

static bool write_html(const struct analysis *analysis, FILE *out, struct error *error)
{
    (void)error;
    const struct filter *filter = &analysis->query.filter;
    struct quality quality = quality_measure(analysis->profile);
    struct page page = start_page();
    page.origin_ns = filter->since_ns > quality.start_ns ? filter->since_ns : quality.start_ns;
    int64_t end_ns = filter->until_ns != 0 && filter->until_ns < quality.end_ns ? filter->until_ns
                                                                                : quality.end_ns;
    int64_t duration_ns = end_ns > page.origin_ns ? end_ns - page.origin_ns : 1;
    json_t *payload =
        json_pack("{so so s[] sI so so so}", "command", command_of(analysis->profile), "facts",
                  list_facts(analysis, &quality), "notes", "durationNs", (json_int_t)duration_ns,
                  "heap", list_memory(analysis, EVENT_HELD, page.origin_ns, duration_ns),
                  "resident", list_memory(analysis, EVENT_RESIDENT, page.origin_ns, duration_ns),
                  "marks", list_marks(analysis, page.origin_ns));
    add_notes(json_object_get(payload, "notes"), analysis->profile);
    add_tasks(payload, analysis->profile);
    add_metrics(&page, payload, analysis);
    finish_page(&page, payload, out);
    return true;
}

static json_t *list_changes(const struct changes *changes)
{
    json_t *list = json_array();
    for (size_t i = 0; i < arrlenu(changes->ranked) && i < MAX_CHANGES; i++) {
        const struct change *change = &changes->all[changes->ranked[i]];
        json_array_append_new(
            list, json_pack("{s[II] s[II] sb}", "index", (json_int_t)change->index[SIDE_OLD],
                            (json_int_t)change->index[SIDE_NEW], "self",
                            (json_int_t)change->self[SIDE_OLD], (json_int_t)change->self[SIDE_NEW],
                            "significant", change_beyond_noise(change)));
    }
    return list;
}

static bool write_html_diff(const struct diff *diff, FILE *out, struct error *error)
{
    (void)error;
    const struct analysis *old = diff->sides[SIDE_OLD], *new = diff->sides[SIDE_NEW];
    struct page page = start_page();
    json_t *old_command = command_of(old->profile);
    json_t *payload = json_pack(
        "{so s[s+] s[] si s{so so}}", "command", command_of(new->profile), "facts",
        "Compared with an old run of ", json_string_value(old_command), "notes", "first", SIDE_NEW,
        "diff", "functions", list_changes(&diff->functions), "lines", list_changes(&diff->lines));
    json_decref(old_command);
    for (enum side side = SIDE_OLD; side < SIDE_COUNT; side++) {
        const struct analysis *analysis = diff->sides[side];
        if (side == SIDE_NEW)
            json_object_set_new(payload, "assembly", page_assembly(&page, analysis));
        json_t *dataset = page_add_dataset(&page, analysis, side, diff->functions.of[side]);
        json_object_set_new(dataset, "name", json_string(side == SIDE_OLD ? "old" : "new"));
        add_notes(json_object_get(payload, "notes"), analysis->profile);
    }
    finish_page(&page, payload, out);
    return true;
}

static const struct format html_format = {
    .name = "html",
    .summary = "one offline page: flame graph, timeline, tables, source and assembly",
    .suffixes = {".html", ".htm"},
    .write = write_html,
    .write_diff = write_html_diff,
};
REGISTRY_ADD(format, html_format);
