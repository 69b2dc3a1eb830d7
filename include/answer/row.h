/*
 * A row holds values by field, in the order in which they were first set. It owns its text and its lists.
 * Rows are shared by counting references.
 *
 * Nothing here returns an error. A failed set is remembered for row_error(), and every function takes a NULL
 * row, which is empty and has failed. So a caller fills a row, and checks once when it adds it to a list.
 * Using a field as a type that it does not have is a bug, and fails an assertion.
 */
#pragma once

#include "answer/fields.h"

struct row;

/* Zeroed is empty. */
struct row_list {
    struct row **items;
    size_t count;
    int error;
};

struct value {
    enum value_type type; /* it says which member below holds the value */
    bool is_estimate;
    union {
        int64_t integer;
        uint64_t address;
        double real;
        bool flag;
        const char *text;
        const struct row_list *list;
    };
};

/* NULL for lack of memory. */
struct row *row_new(void);
/* Returns `row`, with one more reference. */
struct row *row_ref(struct row *row);
void row_unref(struct row *row);
DEFINE_AUTO(struct row *, row_unref)
/* 0, or the first failure as a negative errno. */
int row_error(const struct row *row);

/* Copies the value, in whose own type the field is then shown. A field once marked stays an estimate. */
void row_set(struct row *row, enum field_id field, struct value value);
/* Copies the fields of `from` that `row` lacks. */
void row_add_missing(struct row *row, const struct row *from);
void row_set_unknown(struct row *row, enum field_id field);
/* NULL is unknown. */
void row_set_text(struct row *row, enum field_id field, const char *text);
void row_set_integer(struct row *row, enum field_id field, int64_t integer);
/* These two stop at the largest integer that JSON readers hold. */
void row_set_count(struct row *row, enum field_id field, uint64_t count);
void row_set_count_if(struct row *row, enum field_id field, bool known, uint64_t count);
/* 0 is unknown. */
void row_set_nonzero(struct row *row, enum field_id field, uint64_t number);
void row_set_address(struct row *row, enum field_id field, uint64_t address);
void row_set_address_if(struct row *row, enum field_id field, bool known, uint64_t address);
void row_set_real(struct row *row, enum field_id field, double real);
/* `part` of `whole`, to two decimals. */
void row_set_percent(struct row *row, enum field_id field, uint64_t part, uint64_t whole);
void row_set_time(struct row *row, enum field_id field, int64_t ns);
void row_set_time_if(struct row *row, enum field_id field, bool known, int64_t ns);
void row_set_flag(struct row *row, enum field_id field, bool flag);
/* Takes the list's rows, and leaves it empty. */
void row_set_list(struct row *row, enum field_id field, struct row_list *list);

/* Gives the row the field "estimated", which lists what the next function marks. */
void row_list_estimates(struct row *row);
/* Marks the field as an estimate if `is_estimate`, and if it holds a number. */
void row_mark_estimate(struct row *row, enum field_id field, bool is_estimate);

/* A field that was never set reads as unknown: 0, NULL, false or an empty list. */
struct value row_get(const struct row *row, enum field_id field);
const char *row_text(const struct row *row, enum field_id field);
int64_t row_integer(const struct row *row, enum field_id field);
/* For an integer or a real. */
double row_number(const struct row *row, enum field_id field);
bool row_flag(const struct row *row, enum field_id field);
const struct row_list *row_items(const struct row *row, enum field_id field);

/* Whether the field was set, even as unknown. */
bool row_has(const struct row *row, enum field_id field);
bool row_knows(const struct row *row, enum field_id field);
bool row_is_estimate(const struct row *row, enum field_id field);
bool row_has_estimates(const struct row *row);
/* The index-th field that was set; FIELD_NONE after the last. */
enum field_id row_field_at(const struct row *row, size_t index);

#define ROW_FOREACH(row, field) \
    for (unsigned field##_index = 0, field; ((field) = row_field_at(row, field##_index)); field##_index++)

/* Takes over the reference. Returns the list's error, which a failed row becomes. */
int row_list_add(struct row_list *list, struct row *row);
/* NULL past the end. */
struct row *row_list_at(const struct row_list *list, size_t index);
/* Leaves it empty. */
void row_list_release(struct row_list *list);

#define AUTO_ROW_LIST __attribute__((cleanup(row_list_release)))
