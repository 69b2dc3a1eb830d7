#include "answer/answer.h"

#include <errno.h>
#include <inttypes.h>

int answer_new(const enum field_id *columns, struct answer **out)
{
    AUTO(answer_free) struct answer *answer = malloc(sizeof(*answer));

    if (!answer)
        return -ENOMEM;
    *answer = (struct answer){.totals = row_new(), .window = row_new(), .about = row_new()};
    answer_set_columns(answer, columns);
    return answer_finish(&answer, out);
}

void answer_free(struct answer *answer)
{
    if (!answer)
        return;
    free(answer->columns);
    string_list_release(&answer->foreign_names);
    row_list_release(&answer->rows);
    row_unref(answer->totals);
    row_unref(answer->window);
    row_unref(answer->about);
    string_list_release(&answer->notes);
    free(answer);
}

int answer_finish(struct answer **answer, struct answer **out)
{
    const struct answer *built = *answer;
    const int errors[] = {built->error,           built->foreign_names.error, built->rows.error,
                          built->notes.error,     row_error(built->totals),   row_error(built->window),
                          row_error(built->about)};

    for (size_t i = 0; i < ARRAY_SIZE(errors); i++)
        if (errors[i] < 0)
            return errors[i];
    *out = TAKE(*answer);
    return 0;
}

void answer_add_column(struct answer *answer, enum field_id field)
{
    enum field_id *columns = reallocarray(answer->columns, answer->column_count + 2, sizeof(*columns));

    if (!columns) {
        answer->error = -ENOMEM;
        return;
    }
    answer->columns = columns;
    columns[answer->column_count++] = field;
    columns[answer->column_count] = FIELD_NONE;
}

void answer_set_columns(struct answer *answer, const enum field_id *columns)
{
    free(TAKE(answer->columns));
    answer->column_count = 0;
    FIELDS_FOREACH (columns, field)
        answer_add_column(answer, *field);
}

void answer_set_columns_like(struct answer *answer, struct row *row)
{
    answer_set_columns(answer, NULL);
    ROW_FOREACH (row, field)
        answer_add_column(answer, field);
    answer->error = answer->error ?: row_error(row);
    row_unref(row);
}

enum field_id answer_add_foreign_column(struct answer *answer, const char *name)
{
    enum field_id field = FIELD_FIRST_FOREIGN + answer->foreign_names.count;

    if (string_list_add(&answer->foreign_names, name) == 0)
        answer_add_column(answer, field);
    return field;
}

const char *answer_field_name(const struct answer *answer, enum field_id field)
{
    size_t index = (size_t)field - FIELD_FIRST_FOREIGN;

    return answer && index < answer->foreign_names.count ? answer->foreign_names.items[index]
                                                         : field_name(field);
}

size_t answer_limit(struct answer *answer, size_t limit, size_t row_count)
{
    answer->row_count = row_count;
    return MIN(row_count, limit ?: row_count);
}

int answer_add_row(struct answer *answer, struct row *row)
{
    return row_list_add(&answer->rows, row);
}

void answer_add_note(struct answer *answer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    string_list_vprintf(&answer->notes, format, arguments);
    va_end(arguments);
}

void answer_add_extra(struct answer *answer, const struct answer *extra)
{
    if (!extra)
        return;
    string_list_extend(&answer->notes, &extra->notes);
    row_add_missing(answer->about, extra->about);
}

int answer_caveats(const struct answer *answer, struct string_list *out)
{
    int64_t lost = row_integer(answer->totals, FIELD_LOST);

    if (lost > 0)
        string_list_printf(
            out, "%" PRId64 " events were lost before they could be counted, and are in no row", lost);
    return string_list_extend(out, &answer->notes);
}
