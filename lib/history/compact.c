/*
 * Compaction merges segments, makes them coarser with age, and keeps the store within its cap.
 *
 * A segment's age is the time that was recorded after it. The wall clock plays no part in that, so a wrong
 * one, whichever way, neither expires nor coarsens anything.
 */
#include "base/clock.h"
#include "history/shrink.h"
#include "live/fold.h"
#include "segment.h"
#include "sizes.h"
#include "tables.h"

#include <errno.h>

#define KEPT_NS (7 * DAY)
/* A segment that claims more spans a suspend, which the kernel measures with a clock that may be wrong. */
#define LONGEST_SEGMENT_NS (HOUR + 2 * MINUTE)
#define MAX_MERGED 64

/* Once a period is over and `age_ns` old, its segments become one. */
static const struct tier {
    int64_t period_ns, age_ns, bucket_ns;
} tiers[] = {
    {1, 0, SECOND},           /* a single save */
    {MINUTE, MINUTE, SECOND}, /* A crowded merge gives up seconds, which a scrape's window still needs. */
    {10 * MINUTE, HOUR, MINUTE},
    {HOUR, DAY, MINUTE},
};

enum task_kind {
    TASK_NONE,
    TASK_DROP,
    TASK_REWRITE,
    TASK_TRIM,
};

struct task {
    enum task_kind kind;
    const struct segment *first;
    size_t count;
    unsigned tier;
    size_t most; /* bytes afterwards */
};

static int64_t period_of(const struct segment *segment, unsigned tier)
{
    return segment->cover.last_ns / tiers[tier].period_ns;
}

static int64_t duration_of(const struct segment *first, size_t count)
{
    int64_t sum = 0;

    for (const struct segment *segment = first; segment < first + count; segment++)
        sum += MIN(segment->cover.last_ns - segment->cover.first_ns, LONGEST_SEGMENT_NS);
    return sum;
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
    return space.file_bytes > full_size(limits) ||
           space.file_bytes > 2 * space.used_bytes + largest_segment(limits);
}

/* `recorded_ns` is the duration of the segments from `first` to `end`. */
static struct task task_for_age(const struct segment *first, const struct segment *end, int64_t recorded_ns,
                                struct store_limits limits)
{
    if (recorded_ns - duration_of(first, 1) >= KEPT_NS)
        return (struct task){.kind = TASK_DROP, .first = first};
    for (unsigned tier = ARRAY_SIZE(tiers) - 1; tier > 0 && tier >= first->tier; tier--) {
        if (recorded_ns < tiers[tier].age_ns)
            continue;
        size_t count = count_neighbours(first, end, tier);
        bool is_due = first + count < end && recorded_ns - duration_of(first, count) >= tiers[tier].age_ns;

        if (is_due && (count > 1 || tiers[tier].bucket_ns > tiers[first->tier].bucket_ns))
            return (struct task){TASK_REWRITE, first, count, tier, largest_segment(limits)};
    }
    return (struct task){.kind = TASK_NONE};
}

static struct task choose_task(const struct buffer *list, struct store_space space,
                               struct store_limits limits)
{
    const struct segment *oldest = (const struct segment *)list->data, *largest = oldest;
    size_t total = list->size / sizeof(*oldest);
    int64_t recorded_ns = total ? duration_of(oldest, total) : 0;

    SEGMENTS_FOREACH (list, segment) {
        struct task task = task_for_age(segment, oldest + total, recorded_ns, limits);

        if (task.kind != TASK_NONE)
            return task;
        recorded_ns -= duration_of(segment, 1);
        largest = segment->size > largest->size ? segment : largest;
    }
    if (!total || space.used_bytes <= compact_size(limits))
        return (struct task){.kind = is_bloated(space, limits) ? TASK_TRIM : TASK_NONE};
    /* A storm gives up detail before a quiet day is forgotten. */
    if (largest->size > fair_segment(limits))
        return (struct task){TASK_REWRITE, largest, 1, largest->tier, largest->size / 3 * 2};
    return (struct task){.kind = TASK_DROP, .first = oldest};
}

static int merge_segments(struct store *store, struct task task, struct store_limits limits,
                          struct segment *merged, struct buffer *packed)
{
    AUTO(profile_free) struct profile *profile = NULL;
    int64_t bucket_ns = tiers[MIN(task.tier, ARRAY_SIZE(tiers) - 1)].bucket_ns;
    bool is_crowded = false;
    int r = profile_new(&profile);

    for (const struct segment *part = task.first; r == 0 && part < task.first + task.count; part++) {
        merged->last_save = part->last_save;
        merged->cover = span_union(merged->cover, part->cover);
        merged->events = span_union(merged->events, part->events);
        buffer_clear(packed);
        r = store_fetch(store, part, packed) ?: segment_unpack(packed, profile);
        is_crowded |= profile_bytes(profile) > limits.segment_bytes / 2;
        if (is_crowded)
            profile_fold_seconds_of_programs(profile, INT64_MAX);
        /* Only half is kept, so that at least as much is added before the next fold. */
        if (r == 0 && part < task.first + task.count - 1 && profile_bytes(profile) > limits.segment_bytes)
            r = history_shrink(&profile, limits.segment_bytes / 2, bucket_ns);
    }
    r = r ?: history_shrink(&profile, limits.segment_bytes, bucket_ns);
    return r ?: segment_pack(&profile, task.most, bucket_ns, packed);
}

/* The work is done before the lock is taken, so that saves go on meanwhile. */
static int rewrite(struct store *store, struct task task, struct store_limits limits,
                   const struct segment *oldest)
{
    AUTO_BUFFER struct buffer packed = {0};
    struct segment merged = *task.first;

    merged.tier = task.tier;
    int r = merge_segments(store, task, limits, &merged, &packed);
    if (r == 0 && task.count == 1 && task.tier == task.first->tier && packed.size >= task.first->size)
        return store_delete(store, oldest);
    r = r ?: store_begin(store, STORE_WRITE);
    for (size_t i = 0; r == 0 && i < task.count; i++)
        r = store_delete(store, &task.first[i]);
    r = r ?: store_insert(store, &merged, &packed) ?: store_commit(store);
    store_end(store);
    return r;
}

/* Fails if no page came free, as after a VACUUM by hand with auto_vacuum off, rather than try for ever. */
static int trim(struct store *store, struct store_space before, struct store_limits limits)
{
    struct store_space after = {0};
    int r = store_trim(store, largest_segment(limits) / 2) ?: store_space(store, &after);

    return r
               ?: after.file_bytes - after.used_bytes == before.file_bytes - before.used_bytes ? -EOPNOTSUPP
                                                                                               : 0;
}

int store_compact(struct store *store, struct store_limits limits)
{
    AUTO_BUFFER struct buffer list = {0};
    struct store_space space = {0};
    int r = store_list(store, &list) ?: store_space(store, &space);

    if (r < 0)
        return r;
    struct task task = choose_task(&list, space, limits);
    if (task.kind == TASK_NONE)
        return 0;
    if (task.kind == TASK_TRIM)
        r = trim(store, space, limits);
    else if (task.kind == TASK_DROP)
        r = store_delete(store, task.first);
    else
        r = rewrite(store, task, limits, (const struct segment *)list.data);
    return r < 0 && r != -ESTALE ? r : 1;
}

int store_summarize(struct store *store, struct store_limits limits, struct store_summary *out)
{
    AUTO_BUFFER struct buffer list = {0};
    struct store_space space = {0};
    int r = store_list(store, &list) ?: store_space(store, &space);

    if (r < 0)
        return r;
    *out = (struct store_summary){space.file_bytes, 0, choose_task(&list, space, limits).kind != TASK_NONE};
    SEGMENTS_FOREACH (&list, segment)
        out->since_ns = MIN(out->since_ns ?: INT64_MAX, segment->cover.first_ns);
    return 0;
}
