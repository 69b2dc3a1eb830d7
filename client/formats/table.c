/* --format table: the totals, the rows in columns that fit the terminal, and the notes. */
#include "base/text.h"
#include "formats/format.h"
#include "text/cells.h"
#include "text/grid.h"
#include "text/prose.h"
#include "text/words.h"

#define ROWS_THAT_SIZE_A_TABLE 1000

struct table_state {
    struct row_list held; /* the first rows, until they have sized the grid */
    struct grid *grid;
    bool has_estimates;
};

static void begin(struct row_writer *writer)
{
    size_t start = writer->text.size;

    prose_append_totals(&writer->text, writer->answer);
    if (writer->text.size != start)
        buffer_append(&writer->text, "\n\n", 2);
}

static void append_row(struct row_writer *writer, const struct row *row)
{
    const struct table_state *table = writer->state;

    grid_append_row(table->grid, row, &writer->text);
    buffer_append(&writer->text, "\n", 1);
    prose_append_details(&writer->text, writer->answer->columns, row, writer->width);
}

static void flush(struct row_writer *writer)
{
    struct table_state *table = writer->state;
    struct grid_options options = {
        /* Later rows of a stream may be wider, and an input's column must not be cut. */
        .width = writer->verbatim ? GRID_UNLIMITED : writer->width,
        .verbatim = writer->verbatim,
        .query = writer->grouping,
    };

    if (table->held.count && !table->held.error)
        table->held.error = grid_new(writer->answer, &table->held, options, &table->grid);
    writer->text.error = writer->text.error ?: table->held.error;
    if (!table->held.count || writer->text.error)
        return;
    grid_append_titles(table->grid, &writer->text);
    buffer_append(&writer->text, "\n", 1);
    for (size_t i = 0; i < table->held.count; i++)
        append_row(writer, table->held.items[i]);
    row_list_release(&table->held);
}

static void write_row(struct row_writer *writer, struct row *row)
{
    struct table_state *table = writer->state;

    table->has_estimates |= row_has_estimates(row);
    if (table->grid)
        append_row(writer, row);
    else if (row_list_add(&table->held, row_ref(row)) < 0 || table->held.count == ROWS_THAT_SIZE_A_TABLE)
        flush(writer);
}

static void end(struct row_writer *writer)
{
    const struct table_state *table = writer->state;
    AUTO_STRING_LIST struct string_list caveats = {0};
    struct buffer *text = &writer->text;

    answer_caveats(writer->answer, &caveats);
    if (table->has_estimates || row_has_estimates(writer->answer->totals))
        string_list_add(&caveats, ESTIMATE_LEGEND);
    text->error = text->error ?: caveats.error;
    if (!writer->rows_written)
        buffer_printf(text, "(no rows)\n");
    if (writer->answer->row_count > writer->rows_written)
        buffer_printf(text, "(%s of %s rows; -n 0 shows all)\n", human_count(writer->rows_written).text,
                      human_count(writer->answer->row_count).text);
    for (size_t i = 0; i < caveats.count; i++) {
        AUTO_BUFFER struct buffer caveat = {0};

        text_append_printable(&caveat, caveats.items[i]);
        buffer_printf(text, "%snote: ", i ? "" : "\n");
        append_wrapped(text, caveat.data ?: "", strlen("note: "), strlen("note: "), writer->width);
        buffer_append(text, "\n", 1);
    }
}

static void release(struct row_writer *writer)
{
    struct table_state *table = writer->state;

    row_list_release(&table->held);
    grid_free(table->grid);
}

OUTPUT_FORMAT(table, .position = 10, .begin = begin, .write_row = write_row, .flush = flush, .end = end,
              .release = release, .state_size = sizeof(struct table_state), .shows_notes = true);
