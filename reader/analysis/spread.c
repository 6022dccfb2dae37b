#include "analysis/spread.h"

#include "base/containers.h"

static void raise_peak(struct peak *peak, uint32_t where, int64_t value)
{
    if (value > peak->value)
        *peak = (struct peak){where, value};
}

struct spread spread_new(const struct analysis *analysis, const struct sample *samples,
                         const char *key)
{
    size_t lines = arrlenu(analysis->display->lines);
    struct spread spread = {.groups = groups_new(analysis->profile, samples, key),
                            .busiest_group = xcalloc(lines, sizeof(struct peak)),
                            .line_totals = xcalloc(lines, sizeof(int64_t))};
    spread.hottest_line = xcalloc(arrlenu(spread.groups), sizeof(struct peak));
    uint32_t *charged = lines_charge(analysis->display, CHARGE_OWN);
    int64_t *sums = xcalloc(lines, sizeof *sums);
    for (size_t group = 0; group < arrlenu(spread.groups); group++) {
        const struct sample *own = spread.groups[group].samples;
        spread.total += spread.groups[group].total;
        for (size_t i = 0; i < arrlenu(own); i++)
            sums[charged[own[i].node]] += own[i].value;
        for (size_t i = 0; i < arrlenu(own); i++) {
            uint32_t line = charged[own[i].node];
            raise_peak(&spread.hottest_line[group], line, sums[line]);
            raise_peak(&spread.busiest_group[line], group, sums[line]);
            spread.line_totals[line] += sums[line];
            sums[line] = 0;
        }
    }
    free(sums);
    free(charged);
    return spread;
}

void spread_free(struct spread *spread)
{
    groups_free(spread->groups);
    free(spread->hottest_line);
    free(spread->busiest_group);
    free(spread->line_totals);
}
