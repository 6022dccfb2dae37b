/* Adds up samples by a key of a few numbers, and says who contributed most to each sum. */
#ifndef PYSHIM_ANALYSIS_TALLY_H
#define PYSHIM_ANALYSIS_TALLY_H

#include "base/index.h"

#define TALLY_KEY_PARTS 5

struct tally_key {
    uint32_t part[TALLY_KEY_PARTS];
};

struct tally_row {
    struct tally_key key;
    uint32_t member_count;
    uint32_t top_member;
    int64_t top_value, total;
};

/* Start from {0}. */
struct tally {
    struct tally_row *rows;
    struct tally_share *shares;
    struct index row_index, share_index;
};

/* `member` is any number, such as a thread's. */
void tally_add(struct tally *tally, struct tally_key key, uint32_t member, int64_t value);

/* Ends the tally. Returns its rows as an stb_ds array, largest first. */
struct tally_row *tally_finish(struct tally *tally);

#endif
