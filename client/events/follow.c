/* Streams the daemon's Follow method. */
#include "events/listing.h"
#include "input/load.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>

/* A signal's handler can reach nothing else. */
static volatile sig_atomic_t interrupted;

static void note_interruption(UNUSED int signal_number)
{
    interrupted = true;
}

static void decode_json(const struct event *event, struct fields *out)
{
    const char *name;
    json_t *value;

    json_object_foreach ((json_t *)event->source, name, value) {
        if (streq(name, "event") || streq(name, "Time") || starts_with(name, "__"))
            continue;
        AUTO_FREE char *literal = json_is_string(value) ? NULL : json_dumps(value, JSON_DUMP_FLAGS);
        bool is_text = json_is_string(value) || json_is_array(value) || json_is_object(value);
        const char *text = json_is_null(value) ? "" : json_string_value(value) ?: literal;

        fields_add(out, slice_of(name), FIELD_PLAIN,
                   json_is_null(value) ? FIELD_NULL : (is_text ? FIELD_TEXT : FIELD_NUMBER), slice_of(text));
    }
}

static int32_t id_of(json_t *row, const char *name)
{
    json_t *id = json_object_get(row, name);

    return json_is_integer(id) ? (int32_t)json_integer_value(id) : UNKNOWN_ID;
}

static int take_reply(struct listing *listing, json_t *reply)
{
    json_int_t lost = json_integer_value(json_object_get(reply, "lost"));
    json_t *row;
    size_t index;

    if (lost > 0) {
        listing->sink.lost += (uint64_t)lost;
        print_warning("%lld events were lost here", lost);
    }
    json_array_foreach (json_object_get(reply, "events"), index, row) {
        struct event event = {
            .time_ns = llround(json_number_value(json_object_get(row, field_name(FIELD_EVENT_TIME))) * 1e6) *
                       MICROSECOND,
            .task = {id_of(row, field_name(FIELD_EVENT_TID)), id_of(row, field_name(FIELD_EVENT_PID)),
                     slice_of(json_string_value(json_object_get(row, field_name(FIELD_EVENT_COMM))))},
            .cpu = id_of(row, field_name(FIELD_EVENT_CPU)),
            .name = slice_of(json_string_value(json_object_get(row, field_name(FIELD_EVENT))) ?: "unnamed"),
            .decode = decode_json,
            .source = row,
        };
        int r = listing->sink.event(&listing->sink, &event);

        if (r < 0)
            return r;
    }
    return listing->writer ? event_writer_flush(listing->writer) : 0;
}

int listing_follow(struct listing *listing)
{
    struct call *call = listing->call;
    AUTO(connection_free) struct connection *connection = NULL;
    struct sigaction action = {.sa_handler = note_interruption, .sa_flags = SA_RESETHAND};
    int r = call_connect(call, &connection), more = 1;

    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (r >= 0)
        r = connection_send(connection, "Follow", json_pack("{so}", "query", query_to_json(call->query)),
                            true, &call->error);
    while (r >= 0 && more && !interrupted) {
        AUTO(json_decref) json_t *reply = NULL;

        more = connection_receive(connection, &reply, &call->error);
        r = more < 0 ? more : take_reply(listing, reply);
    }
    return r == -EINTR ? 0 : r;
}
