#include "events/listing.h"

#include "base/table.h"
#include "output/render.h"
#include "query/filter.h"
#include "query/profile_fields.h"

#include <errno.h>
#include <fnmatch.h>

#define MAX_EVENT_TYPES (1u << 20)
#define MAX_NAME_LENGTH 1024

struct event_type {
    text_id name;
    /* end of key */
    bool wanted;
    uint64_t count;
};

/* "sched:sched_switch" is sched_switch, and ftrace's name for a fault or a hypercall also finds LTTng's. */
bool listing_wants(const struct call *call, const char *name)
{
    enum known_event type = known_event_of(slice_of(name));
    const char *pattern;

    for (size_t i = 0; (pattern = call_option_at(call, "event", i)); i++) {
        pattern = strchr(pattern, ':') && !strchr(name, ':') ? strchr(pattern, ':') + 1 : pattern;
        if (fnmatch(pattern, name, 0) == 0 || (type && type == known_event_of(slice_of(pattern))))
            return true;
    }
    return !call_has(call, "event");
}

static bool names_one_event(const struct call *call)
{
    const char *pattern = call_option(call, "event");

    return pattern && !call_option_at(call, "event", 1) && !strpbrk(pattern, "*?[");
}

static text_id intern(struct listing *listing, struct slice text)
{
    return text.text ? profile_string_sized(listing->names, text.text, MIN(text.size, MAX_NAME_LENGTH)) : 0;
}

static struct event_type *type_of(struct listing *listing, const struct event *event)
{
    text_id name = intern(listing, event->name);
    uint32_t id = 0;
    int r = name ? table_intern(listing->types, &name, &id) : -ENOMEM;

    if (r < 0)
        return NULL;
    struct event_type *type = table_row(listing->types, id);
    if (r > 0)
        type->wanted = listing_wants(listing->call, profile_text(listing->names, name));
    return type;
}

static bool passes_filters(struct listing *listing, const struct event *event)
{
    const struct query *query = listing->call->query;
    int64_t since = 0, until = 0;

    query_window(query, listing->origin_ns, &since, &until);
    if (event->time_ns < since || event->time_ns > until)
        return false;
    if (!listing->filter)
        return true;
    uint32_t tid = (uint32_t)MAX(event->task.tid, 0),
             pid = event->task.tgid > 0 ? (uint32_t)event->task.tgid : tid;
    struct process_row process = {.host_pid = pid, .pid = pid};
    struct thread_row thread = {
        .process = profile_put_process(listing->names, &process),
        .host_tid = tid,
        .name = intern(listing, event->task.comm),
        .tid = tid,
    };
    return filter_thread(listing->filter, profile_put_thread(listing->names, &thread));
}

/* Returns the number of cells. */
static int spread(struct listing *listing, const struct event *event, const struct cell **cells)
{
    fields_clear(&listing->fields);
    event->decode(event, &listing->fields);
    int r = listing->fields.error
                ?: columns_spread(listing->columns, event->name, &listing->fields, listing->surveying, cells);

    if (r == -E2BIG)
        return error_set(&listing->call->error, r,
                         "%.*s has more fields than the limit of %d; choose other events with -e",
                         (int)MIN(event->name.size, 80), event->name.text, FIELDS_MAX);
    if (r == -ELOOP)
        return error_set(&listing->call->error, r, "the fields of %.*s nest deeper than the limit of %d",
                         (int)MIN(event->name.size, 80), event->name.text, FIELDS_MAX_NESTING);
    return r;
}

static uint32_t wanted_types(const struct listing *listing)
{
    uint32_t count = 0;

    TABLE_FOREACH (listing->types, id)
        count += ((struct event_type *)table_row(listing->types, id))->wanted;
    return count;
}

/* Different events share a table's width, or a stream's header, only as one column of text. */
static int open_writer(struct listing *listing)
{
    const struct output_format *format = listing->call->format;
    bool is_json = format == &format_json || format == &format_jsonl;
    bool single = names_one_event(listing->call);
    bool mixed = listing->surveyed ? wanted_types(listing) > 1 : !single;
    struct event_layout layout = {
        .with_name = !single,
        .joined_fields = mixed && !is_json && (format == &format_table || !listing->surveyed),
    };

    return listing->writer ? 0 : event_writer_open(listing->call, listing->columns, layout, &listing->writer);
}

static int write_event(struct listing *listing, const struct event *event)
{
    const struct cell *cells = NULL;
    struct event shown = *event;
    /* JSON lines share no columns, so theirs must not be learnt from the first event. */
    int r = listing->call->format == &format_jsonl || listing->call->format == &format_json
                ? open_writer(listing)
                : 0;
    int count = r < 0 ? r : spread(listing, event, &cells);

    r = count < 0 ? count : open_writer(listing);
    if (call_has(listing->call, "relative"))
        shown.time_ns -= listing->origin_ns;
    return r < 0 ? r : event_writer_row(listing->writer, &shown, cells, (size_t)count);
}

static int take_event(struct event_sink *sink, const struct event *event)
{
    struct listing *listing = (struct listing *)sink;
    struct event_type *type = type_of(listing, event);
    bool counts_only = call_has(listing->call, "list");
    const struct cell *cells = NULL;

    if (!type)
        return error_set(&listing->call->error, -E2BIG, "there are more kinds of event than the limit of %u",
                         MAX_EVENT_TYPES);
    if (listing->surveying || listing->origin_ns == INT64_MAX)
        listing->origin_ns = MIN(listing->origin_ns, event->time_ns);
    if (listing->surveying)
        return type->wanted && !counts_only ? spread(listing, event, &cells) : 0;
    if (!type->wanted || (!listing->filtered && !passes_filters(listing, event)))
        return 0;
    type->count++;
    listing->count++;
    if (counts_only || (listing->limit && listing->count > listing->limit))
        return 0;
    int r = write_event(listing, event);
    return r >= 0 && listing->may_stop && listing->count == listing->limit ? LISTING_FULL : r;
}

int listing_init(struct listing *listing, struct call *call)
{
    const struct query *query = call->query;

    *listing = (struct listing){
        .sink.event = take_event, .call = call, .limit = query_limit(query), .origin_ns = INT64_MAX};
    int r = profile_new(&listing->names);
    if (r >= 0 &&
        (query_has(query, QUERY_PID) || query_has(query, QUERY_TID) || query_has(query, QUERY_COMM)))
        r = filter_new(listing->names, query, &listing->filter);
    if (r >= 0)
        r = table_new(sizeof(struct event_type), sizeof(text_id), MAX_EVENT_TYPES, &listing->types);
    return r < 0 ? r : columns_new(&listing->columns);
}

void listing_release(struct listing *listing)
{
    event_writer_free(listing->writer);
    columns_free(listing->columns);
    fields_release(&listing->fields);
    table_free(listing->types);
    filter_free(listing->filter);
    profile_free(listing->names);
}

static int compare_types(const void *left, const void *right, void *names)
{
    const struct event_type *a = left, *b = right;

    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return strcmp(profile_text(names, a->name), profile_text(names, b->name));
}

static int render_counts(struct listing *listing, struct answer *answer)
{
    uint32_t types = table_count(listing->types), counted = 0;
    AUTO_FREE struct event_type *sorted = calloc(types + 1, sizeof(*sorted));

    if (!sorted)
        return -ENOMEM;
    TABLE_FOREACH (listing->types, id) {
        sorted[counted] = *(struct event_type *)table_row(listing->types, id);
        counted += sorted[counted].count > 0;
    }
    qsort_r(sorted, counted, sizeof(*sorted), compare_types, listing->names);
    answer_set_columns(answer, FIELDS(FIELD_EVENT, FIELD_COUNT));

    size_t shown = answer_limit(answer, listing->limit, counted);
    for (size_t i = 0; i < shown; i++) {
        struct row *row = row_new();

        row_set_name(row, FIELD_EVENT, listing->names, sorted[i].name);
        row_set_count(row, FIELD_COUNT, sorted[i].count);
        answer_add_row(answer, row);
    }
    return answer->rows.error ?: render_answer(listing->call, answer);
}

int listing_finish(struct listing *listing)
{
    if (call_has(listing->call, "event") && !listing->filtered && wanted_types(listing) == 0)
        profile_add_note(listing->names, "No event has that name; --list shows the names that there are.");

    AUTO(answer_free) struct answer *tail = NULL;
    if (answer_new(NULL, &tail) < 0)
        return -ENOMEM;
    row_set_count(tail->totals, FIELD_EVENTS, listing->count);
    row_set_count(tail->totals, FIELD_LOST, listing->sink.lost);
    tail->row_count = listing->count;
    answer_add_profile_notes(tail, listing->names);
    if (call_has(listing->call, "list"))
        return render_counts(listing, tail);
    int r = open_writer(listing);
    return r < 0 ? r : event_writer_finish(listing->writer, tail);
}
