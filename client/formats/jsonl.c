/* --format jsonl: a line of JSON for each row. */
#include "formats/format.h"
#include "text/json_text.h"

static void write_row(struct row_writer *writer, struct row *row)
{
    json_text_append_new(&writer->text, row_to_json(writer->answer, row));
    buffer_append(&writer->text, "\n", 1);
}

OUTPUT_FORMAT(jsonl, .position = 30, .write_row = write_row);
