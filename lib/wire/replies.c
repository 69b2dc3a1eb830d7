#include "wire/replies.h"

#include "export_rows.h"
#include "model/schema.h"
#include "query/report.h"
#include "wire/varlink.h"

#include <errno.h>
#include <inttypes.h>

#define ROWS_PER_REPLY 2048

static int flush(struct buffer *text, FILE *stream)
{
    int r = text->error;

    if (r == 0 && fwrite(text->data, 1, text->size, stream) != text->size)
        r = -EFBIG;
    buffer_clear(text);
    return r;
}

static int write_report(FILE *stream, struct profile *profile, const struct query *query)
{
    AUTO(report_free) struct report *report = NULL;
    AUTO_BUFFER struct buffer text = {0};
    AUTO(answer_free) struct answer *head = NULL;
    int r = report_new(profile, query, &report) ?: report_head(report, &head);

    if (r < 0)
        return r;
    varlink_append_json(&text, answer_head_to_json(head));
    if (text.error)
        return text.error;
    text.size--; /* Reopens the head, to add the rows. */
    buffer_printf(&text, ",\"rows\":[");
    for (size_t i = 0; r == 0 && i < report_count(report); i++) {
        AUTO(row_unref) struct row *row = report_row(report, i);

        buffer_append(&text, ",", i > 0);
        varlink_append_json(&text, row_to_json(head, row));
        r = flush(&text, stream);
    }
    buffer_printf(&text, "]}");
    return r ?: flush(&text, stream);
}

int reply_with_report(FILE *stream, struct profile *profile, const struct query *query)
{
    fputs("{\"parameters\":", stream);

    int r = write_report(stream, profile, query);
    return r ?: fwrite("}", sizeof("}"), 1, stream) == 1 ? 0 : -EFBIG;
}

int reply_add_report(FILE *stream, size_t index, struct profile *profile, const struct query *query)
{
    fputs(index ? "," : "{\"parameters\":{\"reports\":[", stream);
    return write_report(stream, profile, query);
}

int reply_end_reports(FILE *stream, int64_t cpu_ns)
{
    return fprintf(stream, "],\"cpu_ns\":%" PRId64 "}}%c", cpu_ns, '\0') < 0 ? -EFBIG : 0;
}

int reply_with_profile(FILE *stream, const struct profile *profile)
{
    AUTO_BUFFER struct buffer text = {0};
    int r = 0;

    for (int table = 0; table < TABLE_COUNT; table++) {
        for (uint32_t first = 1; r == 0 && first <= profile_count(profile, table); first += ROWS_PER_REPLY) {
            export_append_rows(&text, profile, table, first,
                               MIN(ROWS_PER_REPLY, profile_count(profile, table) - first + 1));
            r = flush(&text, stream);
        }
    }
    varlink_append_reply(&text, json_object(), false);
    return r ?: flush(&text, stream);
}

/* The position of `name` in `names`; past the end if it is absent. */
static size_t position_of(json_t *names, const char *name)
{
    size_t i = 0;

    while (i < json_array_size(names) && !streq(json_string_value(json_array_get(names, i)) ?: "", name))
        i++;
    return i;
}

static int load_rows(struct loader *loader, enum table_id table, json_t *columns, json_t *rows)
{
    struct stored_value values[SCHEMA_MAX_COLUMNS];
    size_t positions[SCHEMA_MAX_COLUMNS], count = 0;
    int r = 0;

    COLUMNS_FOREACH (schema_of(table), column)
        positions[count++] = position_of(columns, column->name);
    for (size_t row = 0; r == 0 && row < json_array_size(rows); row++) {
        for (size_t i = 0; i < count; i++) {
            json_t *value = json_array_get(json_array_get(rows, row), positions[i]);

            values[i] = (struct stored_value){json_integer_value(value), json_string_value(value),
                                              json_string_length(value)};
        }
        r = loader_add(loader, table, values);
    }
    return r;
}

int load_profile_reply(struct loader *loader, json_t *reply)
{
    const char *name = json_string_value(json_object_get(reply, "table"));

    for (int table = 0; name && table < TABLE_COUNT; table++)
        if (streq(schema_of(table)->name, name))
            return load_rows(loader, table, json_object_get(reply, "columns"),
                             json_object_get(reply, "rows"));
    return 0;
}
