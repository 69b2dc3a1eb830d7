/* --format csv: a header, then a line for each row. */
#include "text/csv.h"
#include "formats/format.h"

static void begin(struct row_writer *writer)
{
    csv_append_header(&writer->text, writer->answer);
}

static void write_row(struct row_writer *writer, struct row *row)
{
    csv_append_row(&writer->text, writer->answer, row);
}

OUTPUT_FORMAT(csv, .position = 40, .begin = begin, .write_row = write_row);
