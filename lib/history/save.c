/* Adds a save to the store, as a segment of its own. */
#include "base/clock.h"
#include "history/shrink.h"
#include "segment.h"
#include "sizes.h"
#include "tables.h"

#define SAVES_AHEAD 16
#define SMALLEST_TO_SHRINK (32 << 10)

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
        /* Only if compaction has fallen behind, or the cap was lowered. */
        if (r == 0 && space.used_bytes + packed->size > full_size(limits))
            r = store_delete(store, old) ?: store_space(store, &space);
    }
    return r ?: store_insert(store, segment, packed) ?: store_set_mark(store, mark) ?: store_commit(store);
}

/* While compaction is behind, saves give up detail, so that they do not push older history out. */
static size_t room_for_save(struct store_space space, struct store_limits limits)
{
    uint64_t left = full_size(limits) - MIN(space.used_bytes, full_size(limits));

    return MIN(MAX(left / SAVES_AHEAD, SMALLEST_TO_SHRINK), largest_segment(limits));
}

int store_save(struct store *store, struct profile **profile, struct span cover, struct save_mark mark,
               struct store_limits limits)
{
    AUTO_BUFFER struct buffer packed = {0};
    struct store_space space = {0};

    /* The clock may have been set back, even to 1970. */
    cover.first_ns = MAX(MIN(cover.first_ns, cover.last_ns), 0);
    struct segment segment = {1, 1, 0, cover, segment_events(*profile, cover), 0};
    int r = history_shrink(profile, limits.segment_bytes, SECOND);

    r = r ?: store_space(store, &space) ?: segment_pack(profile, room_for_save(space, limits), SECOND, &packed);
    r = r ?: store_begin(store, STORE_WRITE) ?: add_save(store, &segment, &packed, mark, limits);
    store_end(store);
    return r;
}
