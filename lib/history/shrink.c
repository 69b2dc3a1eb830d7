#include "history/shrink.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "live/fold.h"

#include <errno.h>

#define BYTES_FOR_A_PAGE 256 /* of the target; its row takes about a quarter of that */
#define BYTES_FOR_A_SLOW_FAULT 4096
#define BYTES_FOR_A_LATE_ROW 2048
#define MAX_SLOW_FAULTS 1024

/*
 * A name, an exit or a change of rights can come a save later than the faults that it is about. Nothing in
 * that save refers to such a row, so a fold would drop it.
 */
struct late_rows {
    struct buffer processes, places; /* uint32_t ids */
};

static void append_unmarked(struct buffer *ids, const bool *marks, uint32_t count)
{
    for (uint32_t id = 1; id <= count; id++)
        if (!marks[id])
            buffer_append(ids, &id, sizeof(id));
}

static int find_late_rows(const struct profile *profile, struct late_rows *late)
{
    AUTO_FREE bool *has_thread = calloc(profile_count(profile, TABLE_PROCESSES) + 1, sizeof(bool));
    AUTO_FREE bool *has_frame = calloc(profile_count(profile, TABLE_PLACES) + 1, sizeof(bool));

    if (!has_thread || !has_frame)
        return -ENOMEM;
    PROFILE_FOREACH (profile, TABLE_THREADS, id)
        has_thread[profile_thread(profile, id)->process] = true;
    PROFILE_FOREACH (profile, TABLE_FRAMES, id)
        has_frame[profile_frame(profile, id)->place] = true;
    /* Past the buffers' limits the rest is let go. */
    append_unmarked(&late->processes, has_thread, profile_count(profile, TABLE_PROCESSES));
    append_unmarked(&late->places, has_frame, profile_count(profile, TABLE_PLACES));
    return 0;
}

static void visit_late_rows(void *context, root_visitor *visitor, void *state)
{
    const struct late_rows *late = context;

    for (size_t i = 0; i < late->processes.size / sizeof(uint32_t); i++)
        visitor(state, TABLE_PROCESSES, (uint32_t *)late->processes.data + i);
    for (size_t i = 0; i < late->places.size / sizeof(uint32_t); i++)
        visitor(state, TABLE_PLACES, (uint32_t *)late->places.data + i);
}

static int fold_keeping_late_rows(struct profile **profile, struct fold fold)
{
    size_t limit = (fold.target_bytes / BYTES_FOR_A_LATE_ROW + 1) * sizeof(uint32_t);
    struct late_rows late = {.processes.limit = limit, .places.limit = limit};

    fold.roots = (struct row_roots){visit_late_rows, &late};
    int r = find_late_rows(*profile, &late) ?: profile_fold(profile, &fold);
    buffer_release(&late.processes);
    buffer_release(&late.places);
    return r;
}

static bool keep_all_but_log(UNUSED void *context, enum table_id table, UNUSED void *row)
{
    return table != TABLE_HYPERCALL_LOG;
}

static int drop_log(struct profile **profile)
{
    AUTO(profile_free) struct profile *rest = NULL;
    int r =
        profile_new(&rest) ?: profile_copy(rest, *profile, &(struct row_selector){keep_all_but_log, NULL});

    if (r < 0)
        return r;
    profile_free(*profile);
    *profile = TAKE(rest);
    return 0;
}

int history_shrink(struct profile **profile, size_t bytes, int64_t bucket_ns)
{
    struct fold fold = {
        .target_bytes = bytes,
        .target_pages = MIN(bytes / BYTES_FOR_A_PAGE, UINT32_MAX),
        .bucket_ns = bucket_ns,
        .target_slow = MIN(bytes / BYTES_FOR_A_SLOW_FAULT, MAX_SLOW_FAULTS),
    };
    bool fits = profile_bytes(*profile) <= bytes;

    if (fits && bucket_ns <= SECOND)
        return 0;
    /* A flood of single hypercalls must not cost the faults their stacks. */
    int r = !fits && profile_count(*profile, TABLE_HYPERCALL_LOG) ? drop_log(profile) : 0;
    return r ?: fold_keeping_late_rows(profile, fold);
}
