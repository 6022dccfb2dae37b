/* The function or file that a user has named. */
#ifndef PYSHIM_ANALYSIS_SUBJECT_H
#define PYSHIM_ANALYSIS_SUBJECT_H

#include "analysis/analysis.h"

struct subject {
    struct display_function function; /* for a file, one of those with lines in it */
    const char *file;                 /* if it is a whole file, its path; else NULL */
    bool *members;                    /* for a function, by function_id: each copy of it */
};

struct candidate {
    char *spelling; /* that picks it alone */
    int64_t total;  /* in the first analysis */
};

enum subject_result {
    SUBJECT_FOUND,
    SUBJECT_AMBIGUOUS,
    SUBJECT_UNKNOWN,
};

/* Looks among all that has a cost in any of `analyses`, an stb_ds array, for FILE, [WHERE:]NAME,
 * WHERE:LINE or WHERE:LINE:NAME. WHERE is a module, or the end of a path. If that fails,
 * `*candidates` gets an stb_ds array of the likeliest choices. */
enum subject_result subject_find(struct analysis *const *analyses, const char *text,
                                 struct subject *subject, struct candidate **candidates);
void subject_free(struct subject *subject);
void candidates_free(struct candidate *candidates);

bool subject_has_place(const struct subject *subject, const struct profile *profile,
                       place_id place);

#endif
