/* faultctl status: what the daemon has counted, what it costs, and what it can do here. */
#include "wire/status.h"
#include "base/text.h"
#include "cli/verb.h"
#include "input/load.h"
#include "output/destination.h"
#include "output/render.h"
#include "text/cells.h"
#include "text/json_text.h"
#include "text/words.h"

#include <math.h>

#define NAME_WIDTH 22

static void append_name(struct buffer *out, const char *indent, const char *name)
{
    size_t start = out->size;

    buffer_printf(out, "%s", indent);
    text_append_printable(out, name);
    if (out->error)
        return;
    if (ends_with(name, "_ns") || ends_with(name, "_bytes"))
        out->size = strrchr(out->data + start, '_') - out->data;
    for (size_t i = start; !*indent && i < out->size; i++)
        if (out->data[i] == '_')
            out->data[i] = ' ';
    buffer_printf(out, "%*s ", MAX(NAME_WIDTH - (int)(out->size - start), 0), "");
}

/* The daemon may send figures that this release does not know, so a figure's name gives its type. */
static enum value_type type_by_name(const char *name)
{
    if (streq(name, "started") || ends_with(name, "_since"))
        return VALUE_TIME;
    if (streq(name, "max_memory") || ends_with(name, "_bytes"))
        return VALUE_BYTES;
    if (ends_with(name, "_ns"))
        return VALUE_DURATION;
    return ends_with(name, "pid") ? VALUE_INTEGER : VALUE_COUNT;
}

/* What is neither a number nor text keeps its JSON. */
static void set_figure(struct row *row, enum field_id field, const char *name, json_t *json)
{
    enum value_type type = type_by_name(name);
    AUTO_FREE char *dumped = json_dumps(json, JSON_DUMP_FLAGS);

    if (json_is_number(json) && type == VALUE_TIME)
        row_set(row, field, (struct value){type, .real = json_number_value(json)});
    else if (json_is_integer(json))
        row_set(row, field, (struct value){type, .integer = json_integer_value(json)});
    else if (json && !json_is_null(json))
        row_set(row, field, (struct value){VALUE_TEXT, .text = json_string_value(json) ?: dumped ?: ""});
}

static void append_figure(struct buffer *out, json_t *status, const char *name)
{
    AUTO(row_unref) struct row *row = row_new();

    set_figure(row, FIELD_FIRST_FOREIGN, name, json_object_get(status, name));
    append_name(out, "", name);
    cell_append(out, row, FIELD_FIRST_FOREIGN);
    buffer_append(out, "\n", 1);
}

/* A negative share is one that the daemon did not give. */
static void append_share(struct buffer *out, const char *indent, const char *name, double percent,
                         const char *what)
{
    if (percent < 0)
        return;
    append_name(out, indent, name);
    buffer_printf(out, "%.3g%% %s\n", round(percent * 100) / 100, what);
}

static void append_sampling(struct buffer *out, json_t *status)
{
    static const char *const spent_on[COST_PART_COUNT] = {
        [COST_COUNTING] = "in the kernel, to count every fault",
        [COST_STACKS] = "in the kernel, to take faults' stacks",
        [COST_TIMING] = "in the kernel, to time faults",
        [COST_MAPPING_CALLS] = "in the kernel, to follow mmap, munmap and the like",
        [COST_DAEMON] = "in the main process",
        [COST_HELPER] = "to open programs' files",
        [COST_WORKERS] = "to read their names and unwind rules",
    };
    struct sampling_status sampling = status_from_json(status).sampling;

    if (sampling.budget_percent > 0) {
        append_share(out, "", "budget", sampling.budget_percent, "of each CPU");
        append_share(out, "", "allowed now", sampling.allowed_percent, "of one CPU, for all but counting");
    }
    append_figure(out, json_object_get(status, "sampling"), "sampled_faults");
    append_share(out, "", "detail rate", 100 * sampling.detail_rate, "of the last seconds' faults");
    append_share(out, "", "timed share", 100 * sampling.timed_share, "of the last seconds");
    append_share(out, "", "whole cost", sampling.total_cost, "of one CPU in the last seconds");
    for (enum cost_part part = 0; part < COST_PART_COUNT; part++)
        append_share(out, "  ", cost_part_name(part), sampling.costs[part], spent_on[part]);
}

static void append_table(struct buffer *out, json_t *status, size_t width)
{
    const char *name;
    json_t *value;

    json_object_foreach (status, name, value)
        if (streq(name, "sampling"))
            append_sampling(out, status);
        else if (!streq(name, "features") && !json_is_null(value))
            append_figure(out, status, name);
    buffer_printf(out, "\nfeatures\n");
    json_object_foreach (json_object_get(status, "features"), name, value) {
        AUTO_BUFFER struct buffer state = {0};
        const char *reason = json_string_value(json_object_get(value, "reason"));

        buffer_printf(&state, "%s%s", json_is_true(json_object_get(value, "on")) ? "on" : "off",
                      reason ? ": " : "");
        text_append_printable(&state, reason ?: "");
        append_name(out, "  ", name);
        append_wrapped(out, state.data ?: "", NAME_WIDTH + 1, NAME_WIDTH + 1, width);
        buffer_append(out, "\n", 1);
    }
}

static int render_as_one_row(struct call *call, json_t *status)
{
    AUTO(answer_free) struct answer *answer = NULL;
    const char *name;
    json_t *value;

    if (answer_new(NULL, &answer) < 0)
        return -ENOMEM;

    struct row *row = row_new();
    json_object_foreach (status, name, value)
        set_figure(row, answer_add_foreign_column(answer, name), name, value);
    return answer_add_row(answer, row) ?: render_answer(call, answer);
}

static int run_status(struct call *call)
{
    AUTO(connection_free) struct connection *connection = NULL;
    AUTO(json_decref) json_t *status = NULL;
    AUTO_DESTINATION struct destination destination = {0};
    AUTO_BUFFER struct buffer text = {0};
    int r = call_connect(call, &connection);

    if (r >= 0)
        r = connection_call(connection, "Status", NULL, &status, &call->error);
    if (r < 0)
        return r;
    if (call->format != &format_table && call->format != &format_json && call->format != &format_jsonl)
        return render_as_one_row(call, status);
    r = destination_open(call, &destination);
    if (r < 0)
        return r;
    if (call->format == &format_table) {
        append_table(&text, status, destination_width(&destination));
    } else {
        json_text_append(&text, status);
        buffer_append(&text, "\n", 1);
    }
    return destination_write(call, &destination, &text) ?: destination_commit(call, &destination);
}

VERB(.name = "status", .position = 90, .summary = "the daemon's totals, losses, own cost and features",
     .description = "Shows the daemon's totals, losses and own cost, and each feature: on, or why\n"
                    "not. It succeeds once the daemon is recording.",
     .examples = "  faultctl status\n"
                 "  faultctl status --format json | jq .lost",
     .groups = OPTIONS_SOCKET | OPTIONS_OUTPUT, .run = run_status);
