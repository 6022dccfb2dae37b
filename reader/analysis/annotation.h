/* The costs of one function or file, by source line and by machine address. */
#ifndef PYSHIM_ANALYSIS_ANNOTATION_H
#define PYSHIM_ANALYSIS_ANNOTATION_H

#include "analysis/subject.h"

struct annotated_line {
    const char *file;
    uint64_t line;                 /* 0 for costs that have none */
    function_id function;          /* one that has the line */
    const char *text;              /* of a Python line, if the capture has it; else "" */
    int64_t totals[METRIC_COUNT];  /* by analysis */
    int64_t self;                  /* of Python, with the library code beneath it */
    int64_t domains[DOMAIN_COUNT]; /* `self`, split */
    uint32_t callee;               /* the hottest, in the first analysis's display; or 0 */
    int64_t callee_value;
};

struct annotation {
    struct annotated_line *lines; /* stb_ds array, by file and line; the subject's own file first */
    struct cost whole;
};

/* `analyses` is an stb_ds array. All but the first only give their totals. */
struct annotation annotation_new(struct analysis *const *analyses, const struct subject *subject);

struct annotated_address {
    module_id module;
    uint64_t offset;
    struct cost cost;
};

/* The subject's native frames that have a cost, as an stb_ds array by module and offset. */
struct annotated_address *annotation_addresses(const struct analysis *analysis,
                                               const struct subject *subject);

#endif
