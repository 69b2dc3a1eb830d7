/*
 * An answer is what every reading verb produces: typed columns and rows, with totals and notes. Views build
 * one, the wire carries it, and the output formats write it. As with a row, a failure while building is
 * remembered, and answer_finish() returns it. Other functions that can fail return 0 or a negative errno.
 */
#pragma once

#include "answer/row.h"
#include "base/string_list.h"

struct answer {
    enum field_id *columns; /* the rows' fields, in order, ending with FIELD_NONE */
    size_t column_count;
    struct string_list foreign_names; /* of the columns from FIELD_FIRST_FOREIGN on */
    struct row_list rows;
    uint64_t row_count; /* before the query's limit */
    struct row *totals;
    struct row *window;       /* the time that it covers */
    struct row *about;        /* whatever else it says; JSON has these fields beside "rows" */
    struct string_list notes; /* sentences that every format must pass on */
    int error;
};

/* `columns` may be NULL. */
int answer_new(const enum field_id *columns, struct answer **out);
void answer_free(struct answer *answer);
DEFINE_AUTO(struct answer *, answer_free)
/* Returns the first failure in building it. If there was none, moves the answer to `out`. */
int answer_finish(struct answer **answer, struct answer **out);

void answer_set_columns(struct answer *answer, const enum field_id *columns);
/* Makes the fields of a sample row the columns. Takes over the reference. */
void answer_set_columns_like(struct answer *answer, struct row *row);
void answer_add_column(struct answer *answer, enum field_id field);
/* Adds a column that has no descriptor, and returns its field. Its values are set with row_set(). */
enum field_id answer_add_foreign_column(struct answer *answer, const char *name);
/* As field_name(), and also for foreign fields. `answer` may be NULL where there are none. */
const char *answer_field_name(const struct answer *answer, enum field_id field);

/* Sets `row_count`, and returns how many of those rows a `limit` lets through. 0 is no limit. */
size_t answer_limit(struct answer *answer, size_t limit, size_t row_count);
/* Takes over the reference. */
int answer_add_row(struct answer *answer, struct row *row);
void answer_add_note(struct answer *answer, const char *format, ...) PRINTF_LIKE(2);
/* Adds the notes of `extra`, which may be NULL, and the fields of its `about`. */
void answer_add_extra(struct answer *answer, const struct answer *extra);
/* Adds what a reader must know to trust the answer: a sentence on losses, then the notes. */
int answer_caveats(const struct answer *answer, struct string_list *out);
