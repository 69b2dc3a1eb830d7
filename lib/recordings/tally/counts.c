/* Adds queued counts to their rows, and keeps a timeline's buckets few. */
#include "recordings/tally/tally_private.h"

#include <errno.h>

#define MAX_BUCKETS 2000
#define MAX_TIMELINE_ROWS 100000
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

static uint32_t put_count(struct tally *tally, const struct count_row *row)
{
    uint32_t id = 0;
    int r = table_intern(tally->counts, row, &id);

    if (r < 0) {
        tally->error = r;
        return 0;
    }
    struct count_row *stored = table_row(tally->counts, id);
    merge_counts(&stored->span, &stored->count, row->span, row->count);
    return id;
}

static bool has_too_many_buckets(const struct tally *tally)
{
    int64_t buckets = (tally->span.last_ns - tally->span.first_ns) / tally->bucket_width_ns;

    return buckets > MAX_BUCKETS || (buckets > 0 && table_count(tally->counts) > MAX_TIMELINE_ROWS);
}

/* Widths are powers of ten, so that a later --interval of whole seconds or minutes divides evenly. */
static void widen_buckets(struct tally *tally)
{
    AUTO(table_free) struct table *old = tally->counts;

    if (TABLE_OF(struct count_row, span, &tally->counts) < 0) {
        old = NULL;
        tally->error = -ENOMEM;
        return;
    }
    memset(tally->hints, 0, sizeof(*tally->hints) << COUNT_HINT_BITS);
    tally->bucket_width_ns *= 10;
    TABLE_FOREACH (old, id) {
        struct count_row *row = table_row(old, id);

        row->bucket_ns = tally_bucket(tally, row->span.first_ns);
        put_count(tally, row);
    }
}

static uint32_t *hint_for(const struct tally *tally, const struct count_row *row)
{
    uint64_t hash = (row->site.address + (uint64_t)row->bucket_ns + row->site.symbol) * GOLDEN_RATIO;

    hash = (hash ^ hash >> 32) + row->task + ((uint64_t)row->chain << 16) + ((uint64_t)row->segment << 40) +
           ((uint64_t)row->kind << 36);
    return &tally->hints[hash * GOLDEN_RATIO >> (64 - COUNT_HINT_BITS)];
}

/*
 * With thousands of rows, a plain look-up spends its time waiting for memory: a third of all the time that
 * ftrace text takes. So each step is first begun for the whole queue.
 */
void tally_add_queued_counts(struct tally *tally)
{
    uint32_t *hints[ARRAY_SIZE(tally->queue)];
    size_t count = tally->queued;

    for (size_t i = 0; i < count; i++) {
        tally->queue[i].bucket_ns = tally_bucket(tally, tally->queue[i].span.first_ns);
        hints[i] = hint_for(tally, &tally->queue[i]);
        __builtin_prefetch(hints[i]);
    }
    for (size_t i = 0; i < count; i++) {
        const struct count_row *guess = table_row(tally->counts, *hints[i]);

        __builtin_prefetch(guess);
        __builtin_prefetch(&guess->count);
    }
    for (size_t i = 0; i < count; i++) {
        const struct count_row *row = &tally->queue[i];
        struct count_row *guess = table_row(tally->counts, *hints[i]);

        if (*hints[i] && memcmp(guess, row, offsetof(struct count_row, span)) == 0)
            merge_counts(&guess->span, &guess->count, row->span, row->count);
        else
            *hints[i] = put_count(tally, row);
    }
    tally->queued = 0;
    while (tally->may_widen_buckets && !tally->error && tally->bucket_width_ns < INT64_MAX / 10 &&
           tally->span.first_ns < tally->span.last_ns && has_too_many_buckets(tally))
        widen_buckets(tally);
}
