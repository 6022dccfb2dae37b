#include "output/format.h"

#include <string.h>

#include "base/text.h"

REGISTRY_DECLARE(format);

const struct format *format_find(const char *name)
{
    REGISTRY_FOR_EACH (format, entry)
        if (strcmp((*entry)->name, name) == 0)
            return *entry;
    return NULL;
}

const struct format *format_for_path(const char *path)
{
    REGISTRY_FOR_EACH (format, entry)
        for (const char *const *suffix = (*entry)->suffixes; *suffix; suffix++)
            if (text_ends_with(path, *suffix))
                return *entry;
    return NULL;
}
