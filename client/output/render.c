/* The one writer of rows. */
#include "output/render.h"

#include "base/text.h"
#include "cli/verb.h"
#include "output/cells.h"
#include "output/csv.h"
#include "output/destination.h"
#include "output/grid.h"
#include "output/json_text.h"
#include "output/prose.h"
#include "output/words.h"
#include "views/answer.h"
#include "views/measure.h"

#include <errno.h>

#define ROWS_THAT_SIZE_A_TABLE 1000
#define WRITE_SIZE 65536

struct renderer {
    struct call *call;
    struct destination destination;
    struct buffer text;
    json_t *answer;
    json_t *columns;
    json_t *held; /* a table's rows, until its grid exists */
    struct grid *grid;
    size_t width;
    uint64_t row_count;
    bool has_estimates;
};

static int write_text(struct renderer *renderer)
{
    struct buffer *text = &renderer->text;

    if (text->error)
        return text->error;
    if (text->size && fwrite(text->data, 1, text->size, renderer->destination.stream) != text->size)
        return error_set(&renderer->call->error, -EIO, "cannot write %s: %s",
                         renderer->call->output ?: "the output", strerror(errno));
    buffer_clear(text);
    return 0;
}

static void append_members(struct buffer *out, json_t *object, json_t *written, const char *format)
{
    const char *name;
    json_t *value;

    json_object_foreach (object, name, value) {
        if (streq(name, "rows") || json_object_get(written, name))
            continue;
        buffer_printf(out, format, name);
        json_text_append(out, value);
        if (!written)
            buffer_append(out, ",\n", 2);
    }
}

static void append_totals(struct renderer *renderer, json_t *answer)
{
    size_t start = renderer->text.size;

    prose_append_totals(&renderer->text, answer);
    if (renderer->text.size != start)
        buffer_append(&renderer->text, "\n\n", 2);
}

static void warn_of_unknown_order(const struct call *call, json_t *totals)
{
    enum query_sort sort = query_sort(call->query);

    if (sort != SORT_COUNT && count_field(totals, "faults") &&
        json_is_null(json_object_get(totals, measure_field(sort))))
        print_warning("these faults were not timed, so --sort %s has nothing to go by",
                      call_option(call, "sort"));
}

int renderer_open(struct call *call, json_t *head, struct renderer **out)
{
    AUTO(renderer_free) struct renderer *renderer = calloc(1, sizeof(*renderer));

    if (!renderer)
        return -ENOMEM;
    renderer->call = call;
    renderer->answer = json_copy(head);
    renderer->columns = json_incref(json_object_get(head, "columns"));
    renderer->held = json_array();

    int r = renderer->answer && renderer->held ? destination_open(call, &renderer->destination) : -ENOMEM;
    if (r < 0)
        return r;
    warn_of_unknown_order(call, json_object_get(head, "totals"));
    renderer->width = destination_width(&renderer->destination);
    if (call->format == FORMAT_JSON) {
        buffer_printf(&renderer->text, "{");
        append_members(&renderer->text, head, NULL, "\"%s\":");
        buffer_printf(&renderer->text, "\"rows\":[");
    } else if (call->format == FORMAT_CSV) {
        csv_append_line(&renderer->text, renderer->columns, NULL);
    } else if (call->format == FORMAT_TABLE) {
        append_totals(renderer, head);
    }
    *out = TAKE(renderer);
    return 0;
}

static void append_table_row(struct renderer *renderer, json_t *row)
{
    grid_append_row(renderer->grid, row, &renderer->text);
    buffer_append(&renderer->text, "\n", 1);
    prose_append_details(&renderer->text, renderer->columns, row, renderer->width);
}

static int start_table(struct renderer *renderer)
{
    const struct verb *verb = renderer->call->verb;
    struct grid_options options = {
        /* Later rows of a stream may be wider, and a foreign column must not be cut. */
        .width = verb->verbatim_table ? GRID_UNLIMITED : renderer->width,
        .verbatim = verb->verbatim_table,
        .query = verb->groups & OPTIONS_GROUPING ? renderer->call->query : NULL,
    };
    size_t index;
    json_t *row;

    if (renderer->grid || !json_array_size(renderer->held))
        return 0;

    int r = grid_new(renderer->columns, renderer->held, options, &renderer->grid);
    if (r < 0)
        return r;
    grid_append_titles(renderer->grid, &renderer->text);
    buffer_append(&renderer->text, "\n", 1);
    json_array_foreach (renderer->held, index, row)
        append_table_row(renderer, row);
    json_array_clear(renderer->held);
    return 0;
}

int renderer_row(struct renderer *renderer, json_t *row)
{
    enum format format = renderer->call->format;
    struct buffer *text = &renderer->text;
    int r = 0;

    if (format == FORMAT_JSON) {
        buffer_printf(text, renderer->row_count ? ",\n" : "\n");
        json_text_append(text, row);
    } else if (format == FORMAT_JSONL) {
        json_text_append(text, row);
        buffer_append(text, "\n", 1);
    } else if (format == FORMAT_CSV) {
        csv_append_line(text, renderer->columns, row);
    } else if (renderer->grid) {
        append_table_row(renderer, row);
    } else if (json_array_append_new(renderer->held, json_copy(row)) < 0) {
        r = -ENOMEM;
    } else if (json_array_size(renderer->held) == ROWS_THAT_SIZE_A_TABLE) {
        r = start_table(renderer);
    }
    renderer->row_count++;
    renderer->has_estimates |= lists_estimates(row);
    return r >= 0 && text->size >= WRITE_SIZE ? write_text(renderer) : r;
}

int renderer_flush(struct renderer *renderer)
{
    int r = start_table(renderer);

    if (r >= 0)
        r = write_text(renderer);
    fflush(renderer->destination.stream);
    return r;
}

static void append_table_end(struct renderer *renderer)
{
    AUTO(json_decref) json_t *caveats = answer_caveats(renderer->answer);
    uint64_t all_rows = count_field(renderer->answer, "row_count");
    struct buffer *text = &renderer->text;

    if (renderer->has_estimates || lists_estimates(json_object_get(renderer->answer, "totals")))
        json_array_append_new(caveats, json_string(ESTIMATE_LEGEND));
    if (!renderer->row_count)
        buffer_printf(text, "(no rows)\n");
    if (all_rows > renderer->row_count)
        buffer_printf(text, "(%s of %s rows; -n 0 shows all)\n", human_count(renderer->row_count).text,
                      human_count(all_rows).text);
    for (size_t i = 0; i < json_array_size(caveats); i++) {
        AUTO_BUFFER struct buffer caveat = {0};

        value_append(&caveat, json_array_get(caveats, i));
        buffer_printf(text, "%snote: ", i ? "" : "\n");
        append_wrapped(text, caveat.data ?: "", strlen("note: "), strlen("note: "), renderer->width);
        buffer_append(text, "\n", 1);
    }
}

int renderer_finish(struct renderer *renderer, json_t *tail)
{
    enum format format = renderer->call->format;
    int r = start_table(renderer);

    if (format == FORMAT_JSON) {
        buffer_printf(&renderer->text, "\n]");
        append_members(&renderer->text, tail, renderer->answer, ",\n\"%s\":");
        buffer_printf(&renderer->text, "}\n");
    }
    json_object_update(renderer->answer, tail);
    if (format == FORMAT_TABLE)
        append_table_end(renderer);
    if (r >= 0)
        r = write_text(renderer);
    if (r >= 0)
        r = destination_commit(renderer->call, &renderer->destination);
    if (r >= 0 && (format == FORMAT_JSONL || format == FORMAT_CSV))
        prose_warn(renderer->answer);
    return r;
}

void renderer_free(struct renderer *renderer)
{
    if (!renderer)
        return;
    destination_release(&renderer->destination);
    buffer_release(&renderer->text);
    json_decref(renderer->answer);
    json_decref(renderer->columns);
    json_decref(renderer->held);
    grid_free(renderer->grid);
    free(renderer);
}

int render_answer(struct call *call, json_t *answer)
{
    AUTO(renderer_free) struct renderer *renderer = NULL;
    json_t *rows = json_object_get(answer, "rows");
    int r = renderer_open(call, answer, &renderer);

    for (size_t i = 0; r >= 0 && i < json_array_size(rows); i++)
        r = renderer_row(renderer, json_array_get(rows, i));
    return r < 0 ? r : renderer_finish(renderer, NULL);
}
