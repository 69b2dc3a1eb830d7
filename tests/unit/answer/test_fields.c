#include "unit.h"
#include "wire/json.h"

#include <errno.h>

/* Gives the field a value of its type. */
static void set_sample(struct row *row, enum field_id field)
{
    enum value_type type = field_describe(field)->type;

    if (type_is_text(type)) {
        row_set_text(row, field, "a \"b\"\n");
    } else if (type_is_integer(type)) {
        row_set_count(row, field, UINT64_MAX);
    } else if (type_is_real(type)) {
        row_set_real(row, field, 1800000000.123456);
    } else if (type == VALUE_ADDRESS) {
        row_set_address(row, field, UINT64_MAX);
    } else if (type == VALUE_FLAG) {
        row_set_flag(row, field, true);
    } else if (type_is_list(type)) {
        struct row_list list = {0};
        struct row *item = row_new();

        set_sample(item, FIELD_FUNCTION);
        row_list_add(&list, item);
        row_set_list(row, field, &list);
    }
    row_mark_estimate(row, field, true);
    row_list_estimates(row);
}

TEST(no_two_fields_can_be_mistaken_for_each_other)
{
    for (enum field_id field = FIELD_NONE + 1; field < FIELD_FIRST_FOREIGN; field++)
        ck_assert_msg(field_find(field_name(field), type_is_list(field_describe(field)->type)) == field, "%s",
                      field_name(field));
    ck_assert_int_eq(field_find("colour", false), FIELD_NONE);
}

TEST(every_field_crosses_the_wire_unchanged)
{
    for (enum field_id field = FIELD_NONE + 1; field < FIELD_FIRST_FOREIGN; field++) {
        AUTO(answer_free) struct answer *answer = NULL, *copy = NULL;
        struct row *row = row_new();

        set_sample(row, field);
        ck_assert_ok(answer_new(FIELDS(field), &answer) ?: answer_add_row(answer, row));

        AUTO(json_decref) json_t *sent = answer_to_json(answer);
        ck_assert_ok(answer_from_json(sent, &copy));

        AUTO(json_decref) json_t *received = answer_to_json(copy);
        ck_assert_msg(row_knows(copy->rows.items[0], field) && json_equal(sent, received), "%s",
                      field_name(field));
    }
}

TEST(fields_of_a_newer_daemon_are_left_out_and_a_wrong_type_is_unknown)
{
    AUTO(answer_free) struct answer *answer = NULL;
    AUTO(json_decref)
    json_t *json = json_pack("{s[sss] s[{si ss si s[s]}]}", "columns", "colour", "count", "pid", "rows",
                             "colour", 1, "count", "many", "pid", 7, "estimated", "colour");

    ck_assert_ok(answer_from_json(json, &answer));
    ck_assert(answer->column_count == 2 && answer->columns[0] == FIELD_COUNT);

    const struct row *row = answer->rows.items[0];
    ck_assert(row_integer(row, FIELD_PID) == 7 && !row_knows(row, FIELD_COUNT) && !row_has_estimates(row));
}

TEST(a_row_that_failed_fails_its_answer)
{
    AUTO(answer_free) struct answer *answer = NULL, *finished = NULL;
    struct row *row = row_new();

    row_set_list(row, FIELD_STACK, &(struct row_list){.error = -E2BIG});
    ck_assert_ok(answer_new(NULL, &answer));
    answer_add_row(answer, row);
    ck_assert_int_eq(answer_finish(&answer, &finished), -E2BIG);
}
