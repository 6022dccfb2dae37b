/* Loads any bytes as a capture's sections, and shows whatever loads in every view and metric. */
#include "base/containers.h"
#include "output/diff_sheet.h"
#include "output/format.h"
#include "output/info.h"
#include "output/view.h"
#include "store/format.h"
#include "store/reader.h"

#include <sys/mman.h>
#include <unistd.h>

REGISTRY_DECLARE(view);

static void write_sheet(struct sheet *sheet, FILE *out)
{
    for (enum sheet_format format = SHEET_TEXT; format <= SHEET_CSV; format++)
        sheets_write(sheet, 1, format, out);
    sheet_free(sheet);
}

/* A view may add to its analysis's display, so each gets its own. */
static void show(const struct profile *profile, const struct query *query, FILE *out)
{
    REGISTRY_FOR_EACH (view, entry) {
        struct analysis *analysis = analysis_new(profile, query);
        struct sheet sheet = {
            .view = (*entry)->name, .metric = query->metric, .total = analysis->total};
        (*entry)->build(analysis, &(struct view_options){.limit = 5}, &sheet);
        write_sheet(&sheet, out);
        analysis_free(analysis);
    }
    struct analysis *analysis = analysis_new(profile, query);
    format_find("folded")->write(analysis, out, &(struct error){0});
    struct diff *diff = diff_new(analysis, analysis);
    struct sheet sheet = diff_sheet(diff, SIZE_MAX, true);
    write_sheet(&sheet, out);
    diff_free(diff);
    analysis_free(analysis);
}

static struct profile *load_sections(const uint8_t *data, size_t size)
{
    struct file_header header = format_file_header(false);
    uint8_t *chunk = NULL;
    format_append_chunk(&chunk, (struct chunk_header){.kind = CHUNK_SECTIONS}, data, size);
    int fd = memfd_create("capture", 0);
    if (write(fd, &header, sizeof header) < 0 || write(fd, chunk, arrlenu(chunk)) < 0)
        abort();
    char *path = xasprintf("/proc/self/fd/%d", fd);
    struct profile *profile = profile_new();
    store_load(profile, path, &(struct error){0});
    free(path);
    close(fd);
    arrfree(chunk);
    return profile;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct profile *profile = load_sections(data, size);
    FILE *out = fopen("/dev/null", "we");
    info_write_text(profile, NULL, out);
    info_write_json(profile, NULL, out);
    for (size_t i = 0; i < METRIC_COUNT; i++) {
        if (!profile->events || !metric_recorded(&metrics[i], profile))
            continue;
        struct query query = {.metric = &metrics[i], .group_by = size % 2 ? "thread" : NULL};
        show(profile, &query, out);
    }
    fclose(out);
    profile_free(profile);
    return 0;
}
