/* --format json: one object, with each of its members and rows on a line of its own. */
#include "formats/format.h"
#include "text/json_text.h"

static void begin(struct row_writer *writer)
{
    AUTO(json_decref) json_t *head = answer_head_to_json(writer->answer);
    const char *name = NULL;
    json_t *value = NULL;

    if (!head)
        writer->text.error = -ENOMEM;
    buffer_printf(&writer->text, "{");
    json_object_foreach (head, name, value) {
        buffer_printf(&writer->text, "\"%s\":", name);
        json_text_append(&writer->text, value);
        buffer_printf(&writer->text, ",\n");
    }
    buffer_printf(&writer->text, "\"rows\":[");
}

static void write_row(struct row_writer *writer, struct row *row)
{
    buffer_printf(&writer->text, writer->rows_written ? ",\n" : "\n");
    json_text_append_new(&writer->text, row_to_json(writer->answer, row));
}

static void end(struct row_writer *writer)
{
    buffer_printf(&writer->text, "\n]}\n");
}

OUTPUT_FORMAT(json, .position = 20, .begin = begin, .write_row = write_row, .end = end, .shows_notes = true);
