#include "output/format.h"

#include <string.h>

REGISTRY_DECLARE(format);

const struct format *format_find(const char *name)
{
    REGISTRY_FOR_EACH (format, entry)
        if (strcmp((*entry)->name, name) == 0)
            return *entry;
    return NULL;
}

/* The longest suffix wins, so that ".speedscope.json" is not taken for ".json". */
const struct format *format_for_path(const char *path)
{
    const struct format *best = NULL;
    size_t best_length = 0, path_length = strlen(path);
    REGISTRY_FOR_EACH (format, entry) {
        for (const char *suffix = (*entry)->suffixes; suffix && *suffix;) {
            size_t length = strcspn(suffix, " ");
            if (length > best_length && length <= path_length &&
                memcmp(path + path_length - length, suffix, length) == 0) {
                best = *entry;
                best_length = length;
            }
            suffix += length + (suffix[length] == ' ');
        }
    }
    return best;
}
