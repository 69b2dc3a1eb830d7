#include "events/writer.h"

#include "base/text.h"
#include "output/csv.h"
#include "output/destination.h"
#include "output/json_text.h"
#include "output/prose.h"
#include "output/render.h"

#include <inttypes.h>

static const char *const common_names[] = {"event", "Time", "__comm", "__pid", "__tgid", "__cpu"};

struct event_writer {
    struct call *call;
    const struct columns *columns;
    struct event_layout layout;
    struct renderer *renderer;
    json_t *table_row;
    struct destination destination;
    struct buffer line;
    struct buffer scratch;
    uint64_t rows;
    size_t cells_written; /* in this row */
    uint32_t *order;
    uint32_t column_count;
    const struct cell **by_column;
};

static json_t *json_valid_text(struct slice text)
{
    AUTO_BUFFER struct buffer valid = {0};

    return text_append_valid(&valid, text.text, text.size) < 0 ? NULL : json_string(valid.data ?: "");
}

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
    bool is_csv = writer->call->format == FORMAT_CSV;
    struct buffer *line = &writer->line;

    if (!value.text) {
        buffer_append(line, "null", is_csv ? 0 : 4);
    } else if (type == FIELD_NUMBER || is_plain(value)) {
        size_t quote = type == FIELD_TEXT && !is_csv;

        buffer_append(line, "\"", quote);
        buffer_append(line, value.text, value.size);
        buffer_append(line, "\"", quote);
    } else {
        AUTO(json_decref) json_t *text = json_valid_text(value);

        if (is_csv)
            csv_append_cell(line, text);
        else
            json_text_append(line, text);
    }
}

/* Whole numbers align to the right. */
static json_t *table_value(enum field_type type, struct slice value)
{
    bool is_whole = type == FIELD_NUMBER && value.size < 19 && value.text &&
                    value.text[strspn(value.text, "-0123456789")] == '\0';

    if (!value.text)
        return json_null();
    return is_whole ? json_integer(strtoll(value.text, NULL, 10)) : json_valid_text(value);
}

static void put(struct event_writer *writer, const char *name, enum field_type type, struct slice value)
{
    if (writer->renderer) {
        json_object_set_new(writer->table_row, name, table_value(type, value));
        return;
    }
    buffer_append(&writer->line, ",", writer->cells_written++ > 0);
    if (writer->call->format != FORMAT_CSV) {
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
    put(writer, "Time", FIELD_NUMBER, slice_of(text));
}

static json_t *column_names(const struct event_writer *writer)
{
    json_t *names = json_array();

    for (size_t i = !writer->layout.with_name; i < ARRAY_SIZE(common_names); i++)
        json_array_append_new(names, json_string(common_names[i]));
    if (writer->layout.joined_fields)
        json_array_append_new(names, json_string("fields"));
    for (uint32_t i = 0; i < writer->column_count; i++)
        json_array_append_new(names, json_string(columns_name(writer->columns, writer->order[i])));
    return names;
}

static int write_line(struct event_writer *writer)
{
    struct buffer *line = &writer->line;

    if (line->error)
        return line->error;
    if (line->size && fwrite(line->data, 1, line->size, writer->destination.stream) != line->size)
        return error_set(&writer->call->error, -EIO, "cannot write %s: %s",
                         writer->call->output ?: "the output", strerror(errno));
    buffer_clear(line);
    return 0;
}

static int write_head(struct event_writer *writer)
{
    struct call *call = writer->call;
    AUTO(json_decref) json_t *head = json_pack("{so}", "columns", column_names(writer));

    if (!head)
        return -ENOMEM;
    if (call->format == FORMAT_TABLE)
        return renderer_open(call, head, &writer->renderer);
    int r = destination_open(call, &writer->destination);
    if (r < 0)
        return r;
    if (call->format == FORMAT_CSV)
        csv_append_line(&writer->line, json_object_get(head, "columns"), NULL);
    if (call->format == FORMAT_JSON) {
        buffer_printf(&writer->line, "{\"columns\":");
        json_text_append(&writer->line, json_object_get(head, "columns"));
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
    int r = writer->order && writer->by_column ? write_head(writer) : -ENOMEM;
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
    for (size_t i = 0; writer->call->format != FORMAT_CSV && i < count; i++)
        if (cells[i].column > writer->column_count)
            put_cell(writer, cells[i].column, &cells[i]);
}

int event_writer_row(struct event_writer *writer, const struct event *event, const struct cell *cells,
                     size_t count)
{
    enum format format = writer->call->format;
    AUTO(json_decref) json_t *row = writer->table_row = writer->renderer ? json_object() : NULL;

    writer->cells_written = 0;
    if (format == FORMAT_JSON)
        buffer_printf(&writer->line, writer->rows++ ? ",\n{" : "\n{");
    if (format == FORMAT_JSONL)
        buffer_append(&writer->line, "{", 1);
    if (writer->layout.with_name)
        put(writer, "event", FIELD_TEXT, event->name);
    if (event->untimed)
        put(writer, "Time", FIELD_NUMBER, slice_of(NULL));
    else
        put_time(writer, event->time_ns);
    put(writer, "__comm", FIELD_TEXT, event->task.comm);
    put_id(writer, "__pid", event->task.tid);
    put_id(writer, "__tgid", event->task.tgid);
    put_id(writer, "__cpu", event->cpu);
    if (writer->layout.joined_fields)
        put_joined_fields(writer, cells, count);
    else
        put_fields(writer, cells, count);
    if (writer->renderer)
        return row ? renderer_row(writer->renderer, row) : -ENOMEM;
    buffer_append(&writer->line, "}", format != FORMAT_CSV);
    buffer_append(&writer->line, "\n", format != FORMAT_JSON);
    return write_line(writer);
}

int event_writer_flush(struct event_writer *writer)
{
    if (writer->renderer)
        return renderer_flush(writer->renderer);
    return fflush(writer->destination.stream) ? destination_commit(writer->call, &writer->destination) : 0;
}

int event_writer_finish(struct event_writer *writer, json_t *tail)
{
    const char *name;
    json_t *value;

    if (writer->renderer)
        return renderer_finish(writer->renderer, tail);
    if (writer->call->format == FORMAT_JSON) {
        buffer_printf(&writer->line, "\n]");
        json_object_foreach (tail, name, value) {
            buffer_printf(&writer->line, ",\n\"%s\":", name);
            json_text_append(&writer->line, value);
        }
        buffer_printf(&writer->line, "}\n");
    }
    int r = write_line(writer);
    if (r >= 0)
        r = destination_commit(writer->call, &writer->destination);
    if (r >= 0 && writer->call->format != FORMAT_JSON)
        prose_warn(tail);
    return r;
}

void event_writer_free(struct event_writer *writer)
{
    if (!writer)
        return;
    renderer_free(writer->renderer);
    destination_release(&writer->destination);
    buffer_release(&writer->line);
    buffer_release(&writer->scratch);
    free(writer->order);
    free(writer->by_column);
    free(writer);
}
