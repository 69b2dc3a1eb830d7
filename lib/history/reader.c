#include "history/reader.h"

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
#define CENSUS_REACH_NS (CENSUS_ROUND_NS + MINUTE)

struct history_reader {
    struct history_request request;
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

struct span history_window(const struct query *query)
{
    struct span window, shifted;

    query_window(query, 0, &window.first_ns, &window.last_ns);
    query_window(query, 1, &shifted.first_ns, &shifted.last_ns);
    return (struct span){window.first_ns == shifted.first_ns ? window.first_ns : INT64_MIN,
                         window.last_ns == shifted.last_ns ? window.last_ns : INT64_MAX};
}

static int start_over(struct history_reader *reader)
{
    profile_free(TAKE(reader->profile));
    buffer_clear(&reader->recorded);
    reader->extent = (struct span){INT64_MAX, 0};
    reader->was_folded = false;
    return profile_new(&reader->profile);
}

int history_reader_new(struct history_request request, struct history_reader **out)
{
    AUTO(history_reader_free) struct history_reader *reader = calloc(1, sizeof(*reader));

    if (!reader || start_over(reader) < 0)
        return -ENOMEM;
    reader->request = request;
    reader->window = history_window(request.query);
    *out = TAKE(reader);
    return 0;
}

void history_reader_free(struct history_reader *reader)
{
    if (!reader)
        return;
    profile_free(reader->profile);
    buffer_release(&reader->recorded);
    free(reader);
}

/* Unlike profile_select(), it keeps the faults that the filters cannot judge, which the answer must count. */
static bool keep_relevant(void *context, enum table_id table, void *row)
{
    struct filter *filter = context;

    switch (table) {
    case TABLE_FAULTS:
        return filter_fault(filter, row) || filter_cannot_judge(filter, row) ||
               estimate_may_need(filter, row);
    case TABLE_PAGES:
        return filter_event(filter, ((struct page_row *)row)->thread, ((struct page_row *)row)->span);
    case TABLE_CENSUSES:
        return filter_thread(filter, ((struct census_row *)row)->thread);
    case TABLE_HOLDINGS:
        return filter_thread(filter, ((struct holding_row *)row)->thread);
    case TABLE_MAPPINGS:
    case TABLE_RELEASES:
        return false;
    default:
        return filter_row(filter, table, row);
    }
}

static int restrict_to_reader(struct history_reader *reader)
{
    AUTO(profile_free) struct profile *whole = reader->profile;
    int r =
        profile_restrict(whole, reader->request.reader_plus_one - 1, reader->request.query, &reader->profile);

    if (r < 0)
        reader->profile = TAKE(whole);
    return r;
}

static int narrow(struct history_reader *reader)
{
    AUTO(profile_free) struct profile *relevant = NULL;
    AUTO(filter_free) struct filter *filter = NULL;

    if (reader->request.prepare)
        reader->request.prepare(reader->request.context, reader->profile);
    int r = reader->request.reader_plus_one ? restrict_to_reader(reader) : 0;
    r = r ?: profile_new(&relevant) ?: filter_new(reader->profile, reader->request.query, &filter);
    r = r ?: profile_copy(relevant, reader->profile, &(struct row_selector){keep_relevant, filter});
    if (r < 0)
        return r;
    profile_free(reader->profile);
    reader->profile = TAKE(relevant);
    return 0;
}

/* The widest buckets that still make a timeline, and that fit into the query's intervals. */
static int64_t choose_bucket_ns(const struct history_reader *reader)
{
    static const int64_t widths[] = {HOUR, 10 * MINUTE, MINUTE, 10 * SECOND};
    const struct query *query = reader->request.query;

    for (size_t i = 0; i < ARRAY_SIZE(widths); i++)
        if (query_groups_by(query, KEY_TIME)
                ? query_interval_ns(query) % widths[i] == 0
                : widths[i] * FEWEST_BUCKETS <= reader->extent.last_ns - reader->extent.first_ns)
            return widths[i];
    return SECOND;
}

static int stay_within_limit(struct history_reader *reader)
{
    size_t most = reader->request.max_bytes;

    if (profile_bytes(reader->profile) <= most)
        return 0;
    int r = narrow(reader);
    if (r < 0 || profile_bytes(reader->profile) <= most / 2)
        return r;
    reader->was_folded = true;
    return history_shrink(&reader->profile, most / 2, choose_bucket_ns(reader));
}

/* A merged segment spans the times between runs of faultd too. */
static int add_recorded(struct history_reader *reader, const struct profile *profile, struct span cover)
{
    reader->extent = span_union(reader->extent, cover);
    if (!profile_count(profile, TABLE_SOURCES))
        return buffer_append(&reader->recorded, &cover, sizeof(cover));
    PROFILE_FOREACH (profile, TABLE_SOURCES, id) {
        const struct source_row *source = profile_source(profile, id);
        struct span span = {MAX(cover.first_ns, source->began_ns), MIN(cover.last_ns, source->ended_ns)};

        if (source->began_ns > source->ended_ns) /* The clock was set back. */
            span.first_ns = cover.first_ns;
        if (span.first_ns <= span.last_ns)
            buffer_append(&reader->recorded, &span, sizeof(span));
    }
    return reader->recorded.error;
}

int history_reader_add(struct history_reader *reader, const struct profile *profile, struct span cover)
{
    int r = add_recorded(reader, profile, cover) ?: profile_copy(reader->profile, profile, NULL);

    return r ?: stay_within_limit(reader);
}

static bool keep_censuses(UNUSED void *context, enum table_id table, UNUSED void *row)
{
    return table == TABLE_CENSUSES || table == TABLE_HOLDINGS;
}

/* They tell how much memory each process had as the window began. */
static int add_earlier_censuses(struct history_reader *reader, const struct buffer *packed)
{
    AUTO(profile_free) struct profile *earlier = NULL;
    int r = profile_new(&earlier) ?: segment_unpack(packed, earlier);

    return r ?: profile_copy(reader->profile, earlier, &(struct row_selector){keep_censuses, NULL})
                    ?: stay_within_limit(reader);
}

static int add_segment(struct history_reader *reader, struct store *store, struct wanted_segment *wanted)
{
    int r = wanted->packed.size ? 0 : store_fetch(store, &wanted->segment, &wanted->packed);

    if (r == 0 && wanted->segment.events.last_ns < reader->window.first_ns)
        return add_earlier_censuses(reader, &wanted->packed);
    r = r ?: segment_unpack(&wanted->packed, reader->profile);
    return r ?: add_recorded(reader, reader->profile, wanted->segment.cover) ?: stay_within_limit(reader);
}

/* Under one short lock. The newest segments are read at once, because they are the next to be merged. */
static int choose_segments(const struct history_reader *reader, struct store *store, struct save_mark *mark,
                           struct buffer *chosen)
{
    AUTO_BUFFER struct buffer list = {0};
    int r = store_begin(store, STORE_READ) ?: store_get_mark(store, mark) ?: store_list(store, &list);
    int64_t since_ns =
        MAX(reader->window.first_ns, 0) - (reader->request.wants_censuses ? CENSUS_REACH_NS : 0);
    size_t bytes = 0;

    SEGMENTS_FOREACH (&list, segment)
        if (r == 0 && segment->events.last_ns >= since_ns &&
            segment->events.first_ns - LATE_NAMES_NS <= reader->window.last_ns)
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

static int read_once(struct history_reader *reader, struct store *store, struct save_mark *mark,
                     unsigned *damaged)
{
    AUTO_BUFFER struct buffer chosen = {0};
    int r = choose_segments(reader, store, mark, &chosen);

    *damaged = 0;
    for (size_t i = 0; i < chosen.size / sizeof(struct wanted_segment); i++) {
        struct wanted_segment *wanted = (struct wanted_segment *)chosen.data + i;

        if (r == 0) {
            r = add_segment(reader, store, wanted);
            *damaged += r == -EBADMSG;
            r = r == -EBADMSG ? 0 : r;
        }
        buffer_release(&wanted->packed);
    }
    return r;
}

/* To hold the lock throughout would keep saves waiting, so it starts over if compaction got in between. */
int history_reader_add_store(struct history_reader *reader, struct store *store, struct save_mark *mark,
                             unsigned *damaged)
{
    int r = -ESTALE;

    for (int attempt = 0; r == -ESTALE && attempt < MAX_ATTEMPTS; attempt++)
        r = start_over(reader) ?: read_once(reader, store, mark, damaged);
    return r == -ESTALE ? -EBUSY : r;
}

int history_reader_finish(struct history_reader *reader, int64_t now_ns, struct profile **out)
{
    struct profile *profile = reader->profile;

    int r = recount_log_losses(profile);
    if (reader->was_folded)
        profile_add_note(profile,
                         "the window holds more than one answer can, so its coldest detail was folded; "
                         "a shorter window or a filter brings it back");
    profile_add_gaps(profile, reader->request.query, (struct span *)reader->recorded.data,
                     reader->recorded.size / sizeof(struct span), now_ns);
    r = r ?: profile_error(profile);
    if (r == 0)
        *out = TAKE(reader->profile);
    return r;
}

int64_t history_reader_latest_ns(const struct history_reader *reader)
{
    return reader->extent.last_ns;
}
