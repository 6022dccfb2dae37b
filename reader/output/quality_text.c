#include "output/quality_text.h"

#include "base/containers.h"

enum {
    FEW_SAMPLES = 100,
    MOST_NOTES = 20,
};

static void say_coverage(const struct quality *quality, struct sheet *sheet)
{
    int64_t used_ns = quality->counters[COUNTER_CPU_NS];
    char against[96] = "";
    if (used_ns > 0)
        snprintf(against, sizeof against, " of the %s used (%.1f%%)", quantity_time(used_ns).text,
                 100 * (double)quality->seen_ns / (double)used_ns);
    sheet_say(sheet, "Saw %s of CPU%s, in %s sample%s by the %s clock.",
              quantity_time(quality->seen_ns).text, against, quantity_count(quality->samples).text,
              quality->samples == 1 ? "" : "s", quality->clock);
}

static void say_cut(int64_t count, const char *kind, struct sheet *sheet)
{
    if (count == 1)
        sheet_say(sheet, "1 %s stack does not reach its root, and is marked as cut.", kind);
    else if (count)
        sheet_say(sheet, "%s %s stacks do not reach their root, and are marked as cut.",
                  quantity_count(count).text, kind);
}

static void say_losses(const struct quality *quality, struct sheet *sheet)
{
    const int64_t *counters = quality->counters;
    if (!counters[COUNTER_LOST] && !counters[COUNTER_NATIVE_CUT] && !counters[COUNTER_PYTHON_CUT])
        sheet_say(sheet, "No sample was lost or cut.");
    else if (!counters[COUNTER_LOST])
        sheet_say(sheet, "No sample was lost.");
    else
        sheet_say(sheet, "%s samples were lost, worth %s.",
                  quantity_count(counters[COUNTER_LOST]).text,
                  quantity_time(counters[COUNTER_LOST_NS]).text);
    say_cut(counters[COUNTER_NATIVE_CUT], "native", sheet);
    say_cut(counters[COUNTER_PYTHON_CUT], "Python", sheet);
    if (counters[COUNTER_DAMAGED])
        sheet_say(sheet, "%s records made no sense: the program may have overwritten them.",
                  quantity_count(counters[COUNTER_DAMAGED]).text);
}

void quality_say(const struct profile *profile, const struct quality *quality, struct sheet *sheet)
{
    say_coverage(quality, sheet);
    say_losses(quality, sheet);
    if (quality->samples < FEW_SAMPLES && sheet->metric == &metrics[METRIC_CPU])
        sheet_say(sheet, "With so few samples the shares are rough: run longer, or raise --rate.");
    size_t notes = arrlenu(profile->notes);
    for (size_t i = 0; i < notes && i < MOST_NOTES; i++)
        sheet_say(sheet, "Note: %s", profile->strings[profile->notes[i]]);
    if (notes > MOST_NOTES)
        sheet_say(sheet, "`pyshim info --json` has all %zu notes.", notes);
}
