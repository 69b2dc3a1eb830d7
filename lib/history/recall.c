#include "history/recall.h"

#include "access/restrict.h"
#include "base/clock.h"
#include "history/shrink.h"
#include "log_losses.h"
#include "query/estimate.h"
#include "segment.h"
#include "tables.h"

#include <errno.h>

#define LATE_NAMES_NS (10 * SECOND) /* a save may bring names for the one before */
#define MAX_READ_AHEAD_BYTES (16 << 20)
#define MAX_ATTEMPTS 8
#define FEWEST_BUCKETS 100

struct recall {
    struct recall_request request;
    struct span window;
    struct profile *profile;
    struct buffer recorded; /* struct span */
    struct span extent;
    bool was_folded;
};

struct wanted_segment {
    struct segment segment;
    struct buffer packed; /* if it was read ahead */
};

struct span recall_window(const struct query *query)
{
    struct span window, shifted;

    query_window(query, 0, &window.first_ns, &window.last_ns);
    query_window(query, 1, &shifted.first_ns, &shifted.last_ns);
    return (struct span){window.first_ns == shifted.first_ns ? window.first_ns : INT64_MIN,
                         window.last_ns == shifted.last_ns ? window.last_ns : INT64_MAX};
}

static int start_over(struct recall *recall)
{
    profile_free(TAKE(recall->profile));
    buffer_clear(&recall->recorded);
    recall->extent = (struct span){INT64_MAX, 0};
    recall->was_folded = false;
    return profile_new(&recall->profile);
}

int recall_new(struct recall_request request, struct recall **out)
{
    AUTO(recall_free) struct recall *recall = calloc(1, sizeof(*recall));

    if (!recall || start_over(recall) < 0)
        return -ENOMEM;
    recall->request = request;
    recall->window = recall_window(request.query);
    *out = TAKE(recall);
    return 0;
}

void recall_free(struct recall *recall)
{
    if (!recall)
        return;
    profile_free(recall->profile);
    buffer_release(&recall->recorded);
    free(recall);
}

/* Unlike profile_select(), it keeps the faults that the filters cannot judge, which the answer must count. */
static bool keep_relevant(void *context, enum table_id table, void *row)
{
    struct filter *filter = context;
    const struct hypercall_log_row *call = row;

    switch (table) {
    case TABLE_FAULTS:
        return filter_fault(filter, row) || filter_cannot_judge(filter, row) ||
               estimate_may_need(filter, row);
    case TABLE_SLOW_FAULTS:
        return filter_fault(filter, &((struct slow_fault_row *)row)->fault);
    case TABLE_PAGES:
        return filter_event(filter, ((struct page_row *)row)->thread, ((struct page_row *)row)->span);
    case TABLE_HYPERCALLS:
        return filter_event(filter, ((struct hypercall_row *)row)->thread,
                            ((struct hypercall_row *)row)->span);
    case TABLE_HYPERCALL_LOG:
        return filter_event(filter, call->thread, (struct span){call->time_ns, call->time_ns});
    case TABLE_GUEST_FAULTS:
        return filter_event(filter, ((struct guest_fault_row *)row)->thread,
                            ((struct guest_fault_row *)row)->span);
    case TABLE_LOSSES:
        return filter_loss(filter, row);
    case TABLE_MAPPINGS:
    case TABLE_RELEASES:
        return false;
    default:
        return true;
    }
}

static int restrict_to_reader(struct recall *recall)
{
    AUTO(profile_free) struct profile *whole = recall->profile;
    int r =
        profile_restrict(whole, recall->request.reader_plus_one - 1, recall->request.query, &recall->profile);

    if (r < 0)
        recall->profile = TAKE(whole);
    return r;
}

static int narrow(struct recall *recall)
{
    AUTO(profile_free) struct profile *relevant = NULL;
    AUTO(filter_free) struct filter *filter = NULL;

    if (recall->request.prepare)
        recall->request.prepare(recall->request.context, recall->profile);
    int r = recall->request.reader_plus_one ? restrict_to_reader(recall) : 0;
    r = r ?: profile_new(&relevant) ?: filter_new(recall->profile, recall->request.query, &filter);
    r = r ?: profile_copy(relevant, recall->profile, &(struct row_selector){keep_relevant, filter});
    if (r < 0)
        return r;
    profile_free(recall->profile);
    recall->profile = TAKE(relevant);
    return 0;
}

/* The widest buckets that still make a timeline, and that fit into the query's intervals. */
static int64_t choose_bucket_ns(const struct recall *recall)
{
    static const int64_t widths[] = {HOUR, 10 * MINUTE, MINUTE, 10 * SECOND};
    const struct query *query = recall->request.query;

    for (size_t i = 0; i < ARRAY_SIZE(widths); i++)
        if (query_groups_by(query, KEY_TIME)
                ? query_interval_ns(query) % widths[i] == 0
                : widths[i] * FEWEST_BUCKETS <= recall->extent.last_ns - recall->extent.first_ns)
            return widths[i];
    return SECOND;
}

static int stay_within_limit(struct recall *recall)
{
    size_t most = recall->request.max_bytes;

    if (profile_bytes(recall->profile) <= most)
        return 0;
    int r = narrow(recall);
    if (r < 0 || profile_bytes(recall->profile) <= most / 3 * 2)
        return r;
    recall->was_folded = true;
    return history_shrink(&recall->profile, most / 3 * 2, choose_bucket_ns(recall));
}

/* A merged segment spans the times between runs of faultd too. */
static int add_recorded(struct recall *recall, const struct profile *profile, struct span cover)
{
    recall->extent = span_union(recall->extent, cover);
    if (!profile_count(profile, TABLE_SOURCES))
        return buffer_append(&recall->recorded, &cover, sizeof(cover));
    PROFILE_FOREACH (profile, TABLE_SOURCES, id) {
        const struct source_row *source = profile_source(profile, id);
        struct span span = {MAX(cover.first_ns, source->began_ns), MIN(cover.last_ns, source->ended_ns)};

        if (source->began_ns > source->ended_ns) /* The clock was set back. */
            span.first_ns = cover.first_ns;
        if (span.first_ns <= span.last_ns)
            buffer_append(&recall->recorded, &span, sizeof(span));
    }
    return recall->recorded.error;
}

int recall_add(struct recall *recall, const struct profile *profile, struct span cover)
{
    int r = add_recorded(recall, profile, cover) ?: profile_copy(recall->profile, profile, NULL);

    return r ?: stay_within_limit(recall);
}

static int add_segment(struct recall *recall, struct store *store, struct wanted_segment *wanted)
{
    int r = wanted->packed.size ? 0 : store_fetch(store, &wanted->segment, &wanted->packed);

    r = r ?: segment_unpack(&wanted->packed, recall->profile);
    return r ?: add_recorded(recall, recall->profile, wanted->segment.cover) ?: stay_within_limit(recall);
}

/* Under one short lock. The newest segments are read at once, because they are the next to be merged. */
static int choose_segments(const struct recall *recall, struct store *store, struct save_mark *mark,
                           struct buffer *chosen)
{
    AUTO_BUFFER struct buffer list = {0};
    int r = store_begin(store, STORE_READ) ?: store_get_mark(store, mark) ?: store_list(store, &list);
    size_t bytes = 0;

    SEGMENTS_FOREACH (&list, segment)
        if (r == 0 && segment->events.last_ns >= recall->window.first_ns &&
            segment->events.first_ns - LATE_NAMES_NS <= recall->window.last_ns)
            r = buffer_append(chosen, &(struct wanted_segment){.segment = *segment},
                              sizeof(struct wanted_segment));
    for (size_t i = chosen->size / sizeof(struct wanted_segment); r == 0 && i > 0; i--) {
        struct wanted_segment *wanted = (struct wanted_segment *)chosen->data + (i - 1);

        bytes += wanted->segment.size;
        if (bytes <= MAX_READ_AHEAD_BYTES)
            store_fetch(store, &wanted->segment, &wanted->packed);
    }
    store_end(store);
    return r;
}

static int read_once(struct recall *recall, struct store *store, struct save_mark *mark, unsigned *damaged)
{
    AUTO_BUFFER struct buffer chosen = {0};
    int r = choose_segments(recall, store, mark, &chosen);

    *damaged = 0;
    for (size_t i = 0; i < chosen.size / sizeof(struct wanted_segment); i++) {
        struct wanted_segment *wanted = (struct wanted_segment *)chosen.data + i;

        if (r == 0) {
            r = add_segment(recall, store, wanted);
            *damaged += r == -EBADMSG;
            r = r == -EBADMSG ? 0 : r;
        }
        buffer_release(&wanted->packed);
    }
    return r;
}

/* To hold the lock throughout would keep saves waiting, so it starts over if tidying got in between. */
int recall_add_store(struct recall *recall, struct store *store, struct save_mark *mark, unsigned *damaged)
{
    int r = -ESTALE;

    for (int attempt = 0; r == -ESTALE && attempt < MAX_ATTEMPTS; attempt++)
        r = start_over(recall) ?: read_once(recall, store, mark, damaged);
    return r == -ESTALE ? -EBUSY : r;
}

int recall_finish(struct recall *recall, int64_t now_ns, struct profile **out)
{
    struct profile *profile = recall->profile;

    int r = recount_log_losses(profile);
    if (recall->was_folded)
        profile_add_note(profile,
                         "the window holds more than one answer can, so its coldest detail was folded; "
                         "a shorter window or a filter brings it back");
    profile_add_gaps(profile, recall->request.query, (struct span *)recall->recorded.data,
                     recall->recorded.size / sizeof(struct span), now_ns);
    r = r ?: profile_error(profile);
    if (r == 0)
        *out = TAKE(recall->profile);
    return r;
}

int64_t recall_latest_ns(const struct recall *recall)
{
    return recall->extent.last_ns;
}
