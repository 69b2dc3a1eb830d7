/* Adds saves to the store, and keeps it tidy: merged, coarser with age, and within its cap. */
#include "base/clock.h"
#include "history/shrink.h"
#include "segment.h"
#include "tables.h"

#include <errno.h>

#define KEPT_NS (7 * DAY)
#define MAX_MERGED 64
#define SAVES_AHEAD 16
#define SMALLEST_TO_SHRINK (32 << 10)

/* Shares of the cap. Saving stops at the first, which leaves the rest to the journal; tidying aims below. */
#define FULL_SIZE(limits) ((limits).max_bytes / 8 * 7)
#define TIDY_SIZE(limits) ((limits).max_bytes / 4 * 3)
#define LARGEST_SEGMENT(limits) ((limits).max_bytes / 16)
#define FAIR_SEGMENT(limits) MAX((limits).max_bytes / 1024, SMALLEST_TO_SHRINK)

/* Once a period is `age_ns` old, its segments become one. */
static const struct tier {
    int64_t period_ns, age_ns, bucket_ns;
} tiers[] = {
    {1, 0, SECOND}, /* a single save */
    {MINUTE, 0, SECOND},
    {10 * MINUTE, HOUR, MINUTE},
    {HOUR, DAY, MINUTE},
};

enum chore_kind {
    CHORE_NONE,
    CHORE_DROP,
    CHORE_REWRITE,
    CHORE_TRIM,
};

struct chore {
    enum chore_kind kind;
    const struct segment *first;
    size_t count;
    unsigned tier;
    size_t most; /* bytes afterwards */
};

static int add_save(struct store *store, struct segment *segment, const struct buffer *packed,
                    struct save_mark mark, struct store_limits limits)
{
    AUTO_BUFFER struct buffer list = {0};
    struct save_mark latest = {0};
    struct store_space space = {0};
    int r = store_get_mark(store, &latest) ?: store_list(store, &list);

    if (r < 0 || (latest.run == mark.run && latest.number >= mark.number))
        return r;
    r = store_space(store, &space);
    SEGMENTS_FOREACH (&list, old) {
        segment->first_save = segment->last_save = MAX(segment->last_save, old->last_save + 1);
        /* Only if tidying has fallen behind, or the cap was lowered. */
        if (r == 0 && space.used_bytes + packed->size > FULL_SIZE(limits))
            r = store_delete(store, old) ?: store_space(store, &space);
    }
    return r ?: store_insert(store, segment, packed) ?: store_set_mark(store, mark) ?: store_commit(store);
}

/* While tidying is behind, saves give up detail, so that they do not push older history out. */
static size_t room_for_save(struct store_space space, struct store_limits limits)
{
    uint64_t left = FULL_SIZE(limits) - MIN(space.used_bytes, FULL_SIZE(limits));

    return MIN(MAX(left / SAVES_AHEAD, SMALLEST_TO_SHRINK), LARGEST_SEGMENT(limits));
}

int store_save(struct store *store, struct profile **profile, struct span cover, struct save_mark mark,
               struct store_limits limits)
{
    AUTO_BUFFER struct buffer packed = {0};
    struct store_space space = {0};

    cover.first_ns = MIN(cover.first_ns, cover.last_ns); /* The clock may have been set back. */
    struct segment segment = {1, 1, 0, cover, segment_events(*profile, cover), 0};
    int r = profile_bytes(*profile) > limits.segment_bytes
                ? history_shrink(profile, limits.segment_bytes, SECOND)
                : 0;

    r = r ?: store_space(store, &space) ?: segment_pack(profile, room_for_save(space, limits), SECOND, &packed);
    r = r ?: store_begin(store, STORE_WRITE) ?: add_save(store, &segment, &packed, mark, limits);
    store_end(store);
    return r;
}

static int64_t period_of(const struct segment *segment, unsigned tier)
{
    return segment->cover.last_ns / tiers[tier].period_ns;
}

static unsigned tier_due(const struct segment *segment, int64_t now_ns)
{
    unsigned tier = ARRAY_SIZE(tiers) - 1;

    while (tier > 0 && (period_of(segment, tier) + 1) * tiers[tier].period_ns + tiers[tier].age_ns > now_ns)
        tier--;
    return tier;
}

/* Saves that are missing in between must stay a visible gap. */
static size_t count_neighbours(const struct segment *first, const struct segment *end, unsigned tier)
{
    size_t count = 1;

    while (first + count < end && count < MAX_MERGED &&
           first[count].first_save == first[count - 1].last_save + 1 &&
           period_of(&first[count], tier) == period_of(first, tier))
        count++;
    return count;
}

static bool is_bloated(struct store_space space, struct store_limits limits)
{
    return space.file_bytes > FULL_SIZE(limits) ||
           space.file_bytes > 2 * space.used_bytes + LARGEST_SEGMENT(limits);
}

static struct chore choose_chore(const struct buffer *list, struct store_space space, int64_t now_ns,
                                 struct store_limits limits)
{
    const struct segment *oldest = (const struct segment *)list->data, *largest = oldest;
    size_t total = list->size / sizeof(*oldest);

    SEGMENTS_FOREACH (list, segment) {
        unsigned tier = tier_due(segment, now_ns);
        size_t count = count_neighbours(segment, oldest + total, tier);

        if (segment->cover.last_ns < now_ns - KEPT_NS)
            return (struct chore){.kind = CHORE_DROP, .first = segment};
        if (tier > segment->tier || (tier > 0 && count > 1))
            return (struct chore){CHORE_REWRITE, segment, count, MAX(tier, segment->tier),
                                  LARGEST_SEGMENT(limits)};
        largest = segment->size > largest->size ? segment : largest;
    }
    if (!total || space.used_bytes <= TIDY_SIZE(limits))
        return (struct chore){.kind = is_bloated(space, limits) ? CHORE_TRIM : CHORE_NONE};
    /* A storm gives up detail before a quiet day is forgotten. */
    if (largest->size > FAIR_SEGMENT(limits))
        return (struct chore){CHORE_REWRITE, largest, 1, largest->tier, largest->size / 3 * 2};
    return (struct chore){.kind = CHORE_DROP, .first = oldest};
}

static int merge_segments(struct store *store, struct chore chore, struct store_limits limits,
                          struct segment *merged, struct buffer *packed)
{
    AUTO(profile_free) struct profile *profile = NULL;
    int64_t bucket_ns = tiers[MIN(chore.tier, ARRAY_SIZE(tiers) - 1)].bucket_ns;
    int r = profile_new(&profile);

    for (const struct segment *part = chore.first; r == 0 && part < chore.first + chore.count; part++) {
        merged->last_save = part->last_save;
        merged->cover = span_union(merged->cover, part->cover);
        merged->events = span_union(merged->events, part->events);
        buffer_clear(packed);
        r = store_fetch(store, part, packed) ?: segment_unpack(packed, profile);
        if (r == 0 &&
            (profile_bytes(profile) > limits.segment_bytes || part == chore.first + chore.count - 1))
            r = history_shrink(&profile, limits.segment_bytes, bucket_ns);
    }
    return r ?: segment_pack(&profile, chore.most, bucket_ns, packed);
}

/* The work is done before the lock is taken, so that saves go on meanwhile. */
static int rewrite(struct store *store, struct chore chore, struct store_limits limits,
                   const struct segment *oldest)
{
    AUTO_BUFFER struct buffer packed = {0};
    struct segment merged = *chore.first;

    merged.tier = chore.tier;
    int r = merge_segments(store, chore, limits, &merged, &packed);
    if (r == 0 && chore.count == 1 && chore.tier == chore.first->tier && packed.size >= chore.first->size)
        return store_delete(store, oldest);
    r = r ?: store_begin(store, STORE_WRITE);
    for (size_t i = 0; r == 0 && i < chore.count; i++)
        r = store_delete(store, &chore.first[i]);
    r = r ?: store_insert(store, &merged, &packed) ?: store_commit(store);
    store_end(store);
    return r;
}

/* Fails if no page came free, as after a VACUUM by hand with auto_vacuum off, rather than try for ever. */
static int trim(struct store *store, struct store_space before, struct store_limits limits)
{
    struct store_space after = {0};
    int r = store_trim(store, LARGEST_SEGMENT(limits) / 2) ?: store_space(store, &after);

    return r
               ?: after.file_bytes - after.used_bytes == before.file_bytes - before.used_bytes ? -EOPNOTSUPP
                                                                                               : 0;
}

int store_tidy(struct store *store, int64_t now_ns, struct store_limits limits)
{
    AUTO_BUFFER struct buffer list = {0};
    struct store_space space = {0};
    int r = store_list(store, &list) ?: store_space(store, &space);

    if (r < 0)
        return r;
    struct chore chore = choose_chore(&list, space, now_ns, limits);
    if (chore.kind == CHORE_NONE)
        return 0;
    if (chore.kind == CHORE_TRIM)
        r = trim(store, space, limits);
    else if (chore.kind == CHORE_DROP)
        r = store_delete(store, chore.first);
    else
        r = rewrite(store, chore, limits, (const struct segment *)list.data);
    return r < 0 && r != -ESTALE ? r : 1;
}

int store_summarize(struct store *store, int64_t now_ns, struct store_limits limits,
                    struct store_summary *out)
{
    AUTO_BUFFER struct buffer list = {0};
    struct store_space space = {0};
    int r = store_list(store, &list) ?: store_space(store, &space);

    if (r < 0)
        return r;
    *out = (struct store_summary){space.file_bytes, 0,
                                  choose_chore(&list, space, now_ns, limits).kind != CHORE_NONE};
    SEGMENTS_FOREACH (&list, segment)
        out->since_ns = MIN(out->since_ns ?: INT64_MAX, segment->cover.first_ns);
    return 0;
}
