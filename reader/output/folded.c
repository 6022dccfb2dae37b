/* One stack a line, root first, then its microseconds or bytes. */
#include <inttypes.h>

#include "base/containers.h"
#include "base/text.h"
#include "output/format.h"

enum {
    NS_PER_US = 1000
};

/* The format has no escapes of its own, and readers split at every ';'. */
static char *folded_label(const struct display *display, uint32_t line)
{
    char *raw = display_line_label(display, line);
    char *label = text_printable(raw);
    free(raw);
    for (char *at = strchr(label, ';'); at; at = strchr(at, ';'))
        *at = ',';
    return label;
}

static bool write_folded(const struct analysis *analysis, FILE *out, struct error *error)
{
    (void)error;
    const struct display *display = analysis->display;
    char **labels = xcalloc(arrlenu(display->lines), sizeof *labels);
    char *path = NULL;
    int64_t unit = analysis->query.metric->unit == UNIT_NS ? NS_PER_US : 1;
    int64_t owed = unit / 2; /* what rounding drops goes to the next line, so the total is right */
    for (struct walk walk = {0}; analysis_walk(analysis, &walk) && !ferror(out);) {
        uint32_t line = display->nodes[walk.node].line;
        if (!labels[line])
            labels[line] = folded_label(display, line);
        size_t length = strlen(labels[line]);
        if (walk.leaving) {
            arrsetlen(path, arrlenu(path) - length - 1);
            continue;
        }
        arrput(path, ';');
        memcpy(arraddnptr(path, length), labels[line], length);
        int64_t self = analysis->costs.nodes[walk.node].self;
        owed += self;
        if (self && owed >= unit) {
            fwrite(path + 1, 1, arrlenu(path) - 1, out);
            fprintf(out, " %" PRId64 "\n", owed / unit);
            owed %= unit;
        }
    }
    for (size_t i = 0; i < arrlenu(display->lines); i++)
        free(labels[i]);
    free(labels);
    arrfree(path);
    return true;
}

static const struct format folded = {
    .name = "folded",
    .summary = "one stack a line, for flamegraph.pl and for scripts",
    .suffixes = {".folded", ".collapsed", ".txt"},
    .write = write_folded,
};
REGISTRY_ADD(format, folded);
