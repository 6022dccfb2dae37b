#include "analysis/tally.h"

#include "base/containers.h"

struct tally_share {
    uint32_t row, member;
    int64_t value;
};

void tally_add(struct tally *tally, struct tally_key key, uint32_t member, int64_t value)
{
    if (!tally->rows) {
        arrput(tally->rows, (struct tally_row){0});
        arrput(tally->shares, (struct tally_share){0});
    }
    struct tally_row new_row = {.key = key};
    struct tally_share new_share = {
        INDEX_INTERN(&tally->row_index, tally->rows, new_row, sizeof key), member, 0};
    uint32_t id = INDEX_INTERN(&tally->share_index, tally->shares, new_share,
                               offsetof(struct tally_share, value));
    struct tally_row *row = &tally->rows[new_share.row];
    struct tally_share *share = &tally->shares[id];
    row->member_count += !share->value;
    row->total += value;
    share->value += value;
    if (share->value > row->top_value) {
        row->top_value = share->value;
        row->top_member = member;
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct tally_row *a = left, *b = right;
    if (a->total != b->total)
        return a->total < b->total ? 1 : -1;
    return memcmp(&a->key, &b->key, sizeof a->key);
}

struct tally_row *tally_finish(struct tally *tally)
{
    struct tally_row *rows = tally->rows;
    if (rows) {
        arrdelswap(rows, 0);
        qsort(rows, arrlenu(rows), sizeof *rows, compare_rows);
    }
    arrfree(tally->shares);
    index_free(&tally->row_index);
    index_free(&tally->share_index);
    return rows;
}
