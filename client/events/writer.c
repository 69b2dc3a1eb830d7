#include "events/writer.h"

#include "base/text.h"
#include "output/destination.h"
#include "output/render.h"
#include "text/csv.h"
#include "text/json_text.h"

#include <inttypes.h>

static const enum field_id common_fields[] = {FIELD_EVENT,     FIELD_EVENT_TIME, FIELD_EVENT_COMM,
                                              FIELD_EVENT_TID, FIELD_EVENT_PID,  FIELD_EVENT_CPU};

struct event_writer {
    struct call *call;
    const struct columns *columns;
    struct event_layout layout;
    struct answer *head;
    struct renderer *renderer;
    struct row *row; /* the one that is being filled for the renderer */
    struct destination destination;
    struct buffer line;
    struct buffer scratch;
    uint64_t rows;
    size_t cells_written; /* in this row */
    uint32_t *order;
    uint32_t column_count;
    const struct cell **by_column;
};

/* Text that needs no care in JSON or CSV. */
static bool is_plain(struct slice text)
{
    for (size_t i = 0; i < text.size; i++)
        if (!is_name_char(text.text[i]) && (i == 0 || !text.text[i] || !strchr("./:- ", text.text[i])))
            return false;
    return true;
}

static void append_value(struct event_writer *writer, enum field_type type, struct slice value)
{
    bool is_csv = writer->call->format == &format_csv;
    struct buffer *line = &writer->line;

    if (!value.text) {
        buffer_append(line, "null", is_csv ? 0 : 4);
    } else if (type == FIELD_NUMBER || is_plain(value)) {
        size_t quote = type == FIELD_TEXT && !is_csv;

        buffer_append(line, "\"", quote);
        buffer_append(line, value.text, value.size);
        buffer_append(line, "\"", quote);
    } else {
        AUTO_BUFFER struct buffer valid = {0};

        line->error = line->error ?: text_append_valid(&valid, value.text, value.size);
        if (is_csv)
            csv_append_text(line, valid.data ?: "");
        else
            json_text_append_new(line, json_string(valid.data ?: ""));
    }
}

/* Whole numbers stay numbers, so that a table aligns them to the right. */
static void set_next_column(struct event_writer *writer, enum field_type type, struct slice value)
{
    AUTO_BUFFER struct buffer valid = {0};
    enum field_id field = FIELD_FIRST_FOREIGN + writer->cells_written;

    if (writer->cells_written++ >= writer->head->column_count)
        return;
    if (!value.text) {
        row_set_unknown(writer->row, field);
    } else if (type == FIELD_NUMBER && value.size < 19 && !value.text[strspn(value.text, "-0123456789")]) {
        row_set(writer->row, field, (struct value){VALUE_INTEGER, .integer = strtoll(value.text, NULL, 10)});
    } else {
        text_append_valid(&valid, value.text, value.size);
        row_set(writer->row, field, (struct value){VALUE_TEXT, .text = valid.data ?: ""});
    }
}

static void put(struct event_writer *writer, const char *name, enum field_type type, struct slice value)
{
    if (writer->renderer) {
        set_next_column(writer, type, value);
        return;
    }
    buffer_append(&writer->line, ",", writer->cells_written++ > 0);
    if (writer->call->format != &format_csv) {
        append_value(writer, FIELD_TEXT, slice_of(name));
        buffer_append(&writer->line, ":", 1);
    }
    append_value(writer, type, value);
}

static void put_id(struct event_writer *writer, const char *name, int32_t id)
{
    char text[16];

    snprintf(text, sizeof(text), "%d", id);
    put(writer, name, FIELD_NUMBER, slice_of(id == UNKNOWN_ID ? NULL : text));
}

/* Six decimals, or nine where the last three are not zeros. */
static void put_time(struct event_writer *writer, int64_t time_ns)
{
    uint64_t size = time_ns < 0 ? -(uint64_t)time_ns : (uint64_t)time_ns;
    char text[32];
    int length = snprintf(text, sizeof(text), "%s%" PRIu64 ".%09" PRIu64, time_ns < 0 ? "-" : "",
                          size / SECOND, size % SECOND);

    if (size % MICROSECOND == 0)
        text[length - 3] = '\0';
    put(writer, field_name(FIELD_EVENT_TIME), FIELD_NUMBER, slice_of(text));
}

static int make_head(struct event_writer *writer)
{
    AUTO(answer_free) struct answer *head = NULL;

    if (answer_new(NULL, &head) < 0)
        return -ENOMEM;
    for (size_t i = !writer->layout.with_name; i < ARRAY_SIZE(common_fields); i++)
        answer_add_foreign_column(head, field_name(common_fields[i]));
    if (writer->layout.joined_fields)
        answer_add_foreign_column(head, "fields");
    for (uint32_t i = 0; i < writer->column_count; i++)
        answer_add_foreign_column(head, columns_name(writer->columns, writer->order[i]));
    return answer_finish(&head, &writer->head);
}

static int write_line(struct event_writer *writer)
{
    return destination_write(writer->call, &writer->destination, &writer->line);
}

static int write_head(struct event_writer *writer)
{
    const struct output_format *format = writer->call->format;

    if (format != &format_csv && format != &format_json && format != &format_jsonl)
        return renderer_open(writer->call, writer->head, &writer->renderer);
    int r = destination_open(writer->call, &writer->destination);
    if (r < 0)
        return r;
    if (format == &format_csv)
        csv_append_header(&writer->line, writer->head);
    if (format == &format_json) {
        buffer_printf(&writer->line, "{\"columns\":");
        json_text_append_new(&writer->line, strings_to_json(&writer->head->foreign_names));
        buffer_printf(&writer->line, ",\n\"rows\":[");
    }
    return write_line(writer);
}

int event_writer_open(struct call *call, const struct columns *columns, struct event_layout layout,
                      struct event_writer **out)
{
    AUTO(event_writer_free) struct event_writer *writer = malloc(sizeof(*writer));

    if (!writer)
        return -ENOMEM;
    *writer = (struct event_writer){
        .call = call,
        .columns = columns,
        .layout = layout,
        .order = columns_in_order(columns),
        .column_count = layout.joined_fields ? 0 : columns_count(columns),
        .by_column = calloc(columns_count(columns) + 1, sizeof(*writer->by_column)),
    };
    int r = writer->order && writer->by_column ? make_head(writer) ?: write_head(writer) : -ENOMEM;
    if (r >= 0)
        *out = TAKE(writer);
    return r;
}

static void put_cell(struct event_writer *writer, uint32_t column, const struct cell *cell)
{
    put(writer, columns_name(writer->columns, column), cell ? cell->type : FIELD_TEXT,
        slice_of(cell && cell->type != FIELD_NULL ? cell->text : NULL));
}

static void put_joined_fields(struct event_writer *writer, const struct cell *cells, size_t count)
{
    buffer_clear(&writer->scratch);
    for (size_t i = 0; i < count; i++)
        buffer_printf(&writer->scratch, "%s%s=%s", i ? " " : "",
                      columns_name(writer->columns, cells[i].column), cells[i].text);
    put(writer, "fields", FIELD_TEXT, slice_of(count ? writer->scratch.data : NULL));
}

/* Every column that is known in advance, then in JSON any that is not. */
static void put_fields(struct event_writer *writer, const struct cell *cells, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (cells[i].column <= writer->column_count)
            writer->by_column[cells[i].column] = &cells[i];
    for (uint32_t i = 0; i < writer->column_count; i++)
        put_cell(writer, writer->order[i], TAKE(writer->by_column[writer->order[i]]));
    for (size_t i = 0; writer->call->format != &format_csv && i < count; i++)
        if (cells[i].column > writer->column_count)
            put_cell(writer, cells[i].column, &cells[i]);
}

int event_writer_row(struct event_writer *writer, const struct event *event, const struct cell *cells,
                     size_t count)
{
    const struct output_format *format = writer->call->format;

    writer->row = writer->renderer ? row_new() : NULL;
    writer->cells_written = 0;
    if (format == &format_json)
        buffer_printf(&writer->line, writer->rows++ ? ",\n{" : "\n{");
    if (format == &format_jsonl)
        buffer_append(&writer->line, "{", 1);
    if (writer->layout.with_name)
        put(writer, field_name(FIELD_EVENT), FIELD_TEXT, event->name);
    if (event->untimed)
        put(writer, field_name(FIELD_EVENT_TIME), FIELD_NUMBER, slice_of(NULL));
    else
        put_time(writer, event->time_ns);
    put(writer, field_name(FIELD_EVENT_COMM), FIELD_TEXT, event->task.comm);
    put_id(writer, field_name(FIELD_EVENT_TID), event->task.tid);
    put_id(writer, field_name(FIELD_EVENT_PID), event->task.tgid);
    put_id(writer, field_name(FIELD_EVENT_CPU), event->cpu);
    if (writer->layout.joined_fields)
        put_joined_fields(writer, cells, count);
    else
        put_fields(writer, cells, count);
    if (writer->renderer)
        return renderer_add_row(writer->renderer, TAKE(writer->row));
    buffer_append(&writer->line, "}", format != &format_csv);
    buffer_append(&writer->line, "\n", format != &format_json);
    return write_line(writer);
}

int event_writer_flush(struct event_writer *writer)
{
    if (writer->renderer)
        return renderer_flush(writer->renderer);
    return fflush(writer->destination.stream) ? destination_commit(writer->call, &writer->destination) : 0;
}

int event_writer_finish(struct event_writer *writer, const struct answer *tail)
{
    if (writer->renderer) {
        row_add_missing(writer->head->totals, tail->totals);
        answer_add_extra(writer->head, tail);
        writer->head->row_count = tail->row_count;
        return renderer_finish(writer->renderer);
    }
    if (writer->call->format == &format_json) {
        buffer_printf(&writer->line, "\n],\n\"totals\":");
        json_text_append_new(&writer->line, row_to_json(NULL, tail->totals));
        buffer_printf(&writer->line, ",\n\"row_count\":%" PRIu64 ",\n\"notes\":", tail->row_count);
        json_text_append_new(&writer->line, strings_to_json(&tail->notes));
        buffer_printf(&writer->line, "}\n");
    }
    int r = write_line(writer);
    if (r >= 0)
        r = destination_commit(writer->call, &writer->destination);
    if (r >= 0 && writer->call->format != &format_json)
        warn_of_caveats(tail);
    return r;
}

void event_writer_free(struct event_writer *writer)
{
    if (!writer)
        return;
    renderer_free(writer->renderer);
    answer_free(writer->head);
    destination_release(&writer->destination);
    buffer_release(&writer->line);
    buffer_release(&writer->scratch);
    free(writer->order);
    free(writer->by_column);
    free(writer);
}
