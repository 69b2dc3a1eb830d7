#include "output/render.h"

#include "cli/verb.h"
#include "output/destination.h"
#include "query/options.h"
#include "views/measure.h"

#include <errno.h>

#define WRITE_SIZE 65536

struct renderer {
    struct call *call;
    struct destination destination;
    struct row_writer writer;
};

void warn_of_caveats(const struct answer *answer)
{
    AUTO_STRING_LIST struct string_list caveats = {0};

    answer_caveats(answer, &caveats);
    for (size_t i = 0; i < caveats.count; i++)
        print_warning("%s", caveats.items[i]);
}

static void run_hook(struct renderer *renderer, void (*hook)(struct row_writer *))
{
    if (hook)
        hook(&renderer->writer);
}

static int write_text(struct renderer *renderer)
{
    return destination_write(renderer->call, &renderer->destination, &renderer->writer.text);
}

static void warn_of_unknown_order(const struct call *call, const struct row *totals)
{
    enum query_sort sort = query_sort(call->query);

    if (sort != SORT_COUNT && row_integer(totals, FIELD_FAULTS) && !row_knows(totals, measure_field(sort)))
        print_warning("these faults were not timed, so --sort %s has nothing to go by",
                      query_sort_name(sort));
}

int renderer_open(struct call *call, const struct answer *head, struct renderer **out)
{
    AUTO(renderer_free) struct renderer *renderer = malloc(sizeof(*renderer));

    ASSERT(call->format->write_row);
    if (!renderer)
        return -ENOMEM;
    *renderer = (struct renderer){
        .call = call,
        .writer =
            {
                .answer = head,
                .verbatim = call->verb->verbatim_table,
                .grouping = call->verb->groups & OPTIONS_GROUPING ? call->query : NULL,
                .state = calloc(1, call->format->state_size + 1),
            },
    };

    int r = renderer->writer.state ? destination_open(call, &renderer->destination) : -ENOMEM;
    if (r < 0)
        return r;
    warn_of_unknown_order(call, head->totals);
    renderer->writer.width = destination_width(&renderer->destination);
    run_hook(renderer, call->format->begin);
    *out = TAKE(renderer);
    return 0;
}

int renderer_add_row(struct renderer *renderer, struct row *row)
{
    AUTO(row_unref) struct row *taken = row;

    if (row_error(taken) < 0)
        return row_error(taken);
    renderer->call->format->write_row(&renderer->writer, taken);
    renderer->writer.rows_written++;
    return renderer->writer.text.size >= WRITE_SIZE ? write_text(renderer) : renderer->writer.text.error;
}

int renderer_flush(struct renderer *renderer)
{
    run_hook(renderer, renderer->call->format->flush);

    int r = write_text(renderer);
    fflush(renderer->destination.stream);
    return r;
}

int renderer_finish(struct renderer *renderer)
{
    const struct output_format *format = renderer->call->format;

    run_hook(renderer, format->flush);
    run_hook(renderer, format->end);

    int r = write_text(renderer) ?: destination_commit(renderer->call, &renderer->destination);
    if (r >= 0 && !format->shows_notes)
        warn_of_caveats(renderer->writer.answer);
    return r;
}

void renderer_free(struct renderer *renderer)
{
    if (!renderer)
        return;
    if (renderer->writer.state)
        run_hook(renderer, renderer->call->format->release);
    destination_release(&renderer->destination);
    buffer_release(&renderer->writer.text);
    free(renderer->writer.state);
    free(renderer);
}

int render_answer(struct call *call, const struct answer *answer)
{
    AUTO(renderer_free) struct renderer *renderer = NULL;
    int r = renderer_open(call, answer, &renderer);

    for (size_t i = 0; r >= 0 && i < answer->rows.count; i++)
        r = renderer_add_row(renderer, row_ref(answer->rows.items[i]));
    return r < 0 ? r : renderer_finish(renderer);
}
