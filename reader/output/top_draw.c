#include "analysis/quality.h"
#include "base/containers.h"
#include "base/text.h"
#include "output/listing.h"
#include "output/screen.h"
#include "output/top_state.h"
#include "output/view.h"

#define SMALLEST_BRANCH 0.01

enum {
    MOST_ROWS = 200,
    SUMMARY_OTHER_ROWS = 10, /* of the screen, that are no row of its two tables */
};

static const char *const view_names[TOP_VIEW_COUNT] = {
    "summary", "hotspots", "lines", "threads", "processes", "top-down", "bottom-up"};

static struct sample *select_samples(const struct top *top)
{
    struct query query = *top->query;
    struct filter *filter = &query.filter;
    filter->since_ns = top->follow->end_ns - top->follow->span_ns;
    const char **pids = NULL, **tids = NULL;
    regex_t *matches = NULL;
    if (*top->pid) {
        arrput(pids, top->pid);
        filter->processes = pids;
    }
    if (*top->tid) {
        arrput(tids, top->tid);
        filter->threads = tids;
    }
    for (size_t i = 0; i < arrlenu(filter->matches); i++)
        arrput(matches, filter->matches[i]);
    if (*top->pattern)
        arrput(matches, top->compiled);
    filter->matches = matches;
    struct sample *samples = selection_new(top->follow->profile, query.metric, filter);
    arrfree(pids);
    arrfree(tids);
    arrfree(matches);
    return samples;
}

/* The source gives the listing its total, though it is not shown. */
static bool add_assembly(struct listing *listing, struct sheet *sheet, struct error *error)
{
    struct sheet unseen = {.metric = sheet->metric};
    listing_add_source(listing, &unseen, error);
    sheet_free(&unseen);
    return listing_add_assembly(listing, sheet, error);
}

static void add_source(const struct top *top, struct analysis *analysis, struct sheet *sheet)
{
    struct subject subject = {0};
    struct candidate *candidates = NULL;
    struct listing listing = {
        .subject = &subject, .context = LISTING_CONTEXT_AUTO, .is_text = true};
    arrput(listing.analyses, analysis);
    struct error error;
    enum subject_result found = subject_find(listing.analyses, top->subject, &subject, &candidates);
    if (found != SUBJECT_FOUND)
        sheet_say(sheet,
                  found == SUBJECT_UNKNOWN ? "%s has no samples in these seconds."
                                           : "%s could be several functions.",
                  top->subject);
    else if (!(top->shows_assembly ? add_assembly : listing_add_source)(&listing, sheet, &error))
        sheet_say(sheet, "%s.", error.text);
    listing_free(&listing);
    arrfree(listing.analyses);
    candidates_free(candidates);
    subject_free(&subject);
}

/* A line of the summary takes two rows of the screen, and a function one. */
static size_t row_limit(const struct top *top)
{
    int rows = (screen_size().rows - SUMMARY_OTHER_ROWS) / 3;
    return top->view ? MOST_ROWS : rows > 1 ? (size_t)rows : 1;
}

void top_build(struct top *top)
{
    const struct view *view = view_find(view_names[top->view]);
    struct sample *samples = select_samples(top);
    int64_t idle_ns = top->subject ? 0 : view_drop_idle(view, top->follow->profile, &samples);
    struct analysis *analysis = analysis_of_samples(top->follow->profile, top->query, samples);
    struct sheet sheet = {.view = view->name,
                          .metric = top->query->metric,
                          .total = analysis->total,
                          .is_live = true};
    struct view_options options = {
        .limit = row_limit(top), .min_share = SMALLEST_BRANCH, .by_total = top->by_total};
    if (top->subject)
        add_source(top, analysis, &sheet);
    else
        view->build(analysis, &options, &sheet);
    view_say_idle(&sheet, idle_ns);
    analysis_free(analysis);
    pager_set(top_pager(top), sheet, screen_size().columns);
}

/* Takes over `text`. */
static void put_plain(int row, char *text, bool highlighted)
{
    char *printable = text_printable(text);
    char *fitted = text_fit(printable, screen_size().columns, TEXT_CUT_END);
    screen_put(row, fitted, highlighted);
    free(text);
    free(printable);
    free(fitted);
}

static char *headline(struct top *top)
{
    const struct follow *follow = top->follow;
    const struct sheet *sheet = &top_pager(top)->sheet;
    const struct process *first = quality_first_process(follow->profile);
    int64_t age_ns = follow->end_ns - first->start_ns;
    int64_t span_ns = age_ns > 0 && age_ns < follow->span_ns ? age_ns : follow->span_ns;
    const char *state = top->paused ? "PAUSED" : follow->is_live ? "live" : "ended";
    return xasprintf("%s: %s of %s in the last %s  %s", state,
                     sheet_value(sheet, sheet->total).text, sheet->metric->title,
                     quantity_time(span_ns).text, follow->profile->strings[first->command]);
}

static char *tabs(const struct top *top)
{
    char *text = xstrdup("");
    for (size_t i = 0; i < TOP_VIEW_COUNT; i++) {
        char number[] = {(char)('1' + i), ' ', '\0'};
        bool open = i == top->view;
        text =
            reconcat(text, text, open ? "[" : "", number, view_names[i], open ? "] " : " ", NULL);
    }
    return text;
}

static char *narrowing(const struct top *top)
{
    return concat("by ", top->by_total ? "total" : "self", *top->pid ? ", process " : "", top->pid,
                  *top->tid ? ", thread " : "", top->tid, *top->pattern ? ", matching " : "",
                  top->pattern, NULL);
}

static char *footer(const struct top *top)
{
    if (top->is_typing)
        return concat("Only stacks that match: ", top->typed, "_", NULL);
    if (top->complaint)
        return xstrdup(top->complaint);
    if (top->subject)
        return xstrdup("Esc back  a assembly  p pause  q quit");
    return xstrdup("1-7 view  Enter open  s sort  / filter  Esc unfilter  p pause  q quit");
}

void top_draw(struct top *top)
{
    enum {
        HEAD_ROWS = 3
    };
    int rows = screen_size().rows;
    put_plain(0, headline(top), true);
    put_plain(1, tabs(top), false);
    put_plain(2, narrowing(top), false);
    if (rows > HEAD_ROWS + 1)
        pager_draw(top_pager(top), HEAD_ROWS, rows - HEAD_ROWS - 1);
    put_plain(rows - 1, footer(top), true);
}
