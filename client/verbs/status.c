/* faultctl status: what the daemon has counted, what it costs, and what it can do here. */
#include "base/text.h"
#include "cli/verb.h"
#include "input/load.h"
#include "output/cells.h"
#include "output/csv.h"
#include "output/destination.h"
#include "output/json_text.h"
#include "output/words.h"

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

static void append_figure(struct buffer *out, json_t *status, const char *name)
{
    struct cell_style style = cell_style_of(name);

    if (streq(name, "started") || ends_with(name, "_since"))
        style.type = CELL_TIME;
    else if (streq(name, "max_memory"))
        style.type = CELL_BYTES;
    else if (style.type == CELL_PLAIN && !ends_with(name, "pid"))
        style.type = CELL_COUNT;
    append_name(out, "", name);
    cell_append(out, &style, status);
    buffer_append(out, "\n", 1);
}

static void append_share(struct buffer *out, const char *name, double percent, const char *of_what)
{
    append_name(out, "", name);
    buffer_printf(out, "%.3g%% of %s\n", percent < 0.005 ? 0 : percent, of_what);
}

static void append_sampling(struct buffer *out, json_t *sampling)
{
    if (number_field(sampling, "budget_percent") > 0)
        append_share(out, "budget", number_field(sampling, "budget_percent"), "each CPU");
    append_figure(out, sampling, "sampled_faults");
    if (has_field(sampling, "detail_rate"))
        append_share(out, "detail rate", 100 * number_field(sampling, "detail_rate"),
                     "the last seconds' faults");
    append_share(out, "detail cost", number_field(sampling, "detail_cost_percent"),
                 "one CPU in the last seconds, in the kernel");
}

static void append_table(struct buffer *out, json_t *status, size_t width)
{
    const char *name;
    json_t *value;

    json_object_foreach (status, name, value)
        if (streq(name, "sampling"))
            append_sampling(out, value);
        else if (!streq(name, "features") && !json_is_null(value))
            append_figure(out, status, name);
    buffer_printf(out, "\nfeatures\n");
    json_object_foreach (json_object_get(status, "features"), name, value) {
        AUTO_BUFFER struct buffer state = {0};

        buffer_printf(&state, "%s%s", json_is_true(json_object_get(value, "on")) ? "on" : "off",
                      has_field(value, "reason") ? ": " : "");
        value_append(&state, json_object_get(value, "reason"));
        append_name(out, "  ", name);
        append_wrapped(out, state.data ?: "", NAME_WIDTH + 1, NAME_WIDTH + 1, width);
        buffer_append(out, "\n", 1);
    }
}

static void append_csv(struct buffer *out, json_t *status)
{
    AUTO(json_decref) json_t *columns = json_array();
    const char *name;
    json_t *value;

    json_object_foreach (status, name, value)
        json_array_append_new(columns, json_string(name));
    csv_append_line(out, columns, NULL);
    csv_append_line(out, columns, status);
}

static int run_status(struct call *call)
{
    AUTO(connection_free) struct connection *connection = NULL;
    AUTO(json_decref) json_t *status = NULL;
    AUTO_DESTINATION struct destination destination = {0};
    AUTO_BUFFER struct buffer text = {0};
    int r = call_connect(call, &connection);

    if (r >= 0)
        r = connection_status(connection, &status, &call->error);
    if (r >= 0)
        r = destination_open(call, &destination);
    if (r < 0)
        return r;
    if (call->format == FORMAT_TABLE) {
        append_table(&text, status, destination_width(&destination));
    } else if (call->format == FORMAT_CSV) {
        append_csv(&text, status);
    } else {
        json_text_append(&text, status);
        buffer_append(&text, "\n", 1);
    }
    if (text.error)
        return text.error;
    fputs(text.data, destination.stream);
    return destination_commit(call, &destination);
}

VERB(.name = "status", .position = 90, .summary = "the daemon's totals, losses, own cost and features",
     .description = "Shows the daemon's totals, losses and own cost, and each feature: on, or why\n"
                    "not. It succeeds once the daemon is recording.",
     .examples = "  faultctl status\n"
                 "  faultctl status --format json | jq .lost",
     .groups = OPTIONS_SOCKET | OPTIONS_OUTPUT, .run = run_status);
