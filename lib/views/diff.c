/* Matches the rows of two reports. */
#include "views/diff.h"

#include "base/buffer.h"
#include "base/text.h"
#include "query/values.h"
#include "views/answer.h"
#include "views/measure.h"

#include <errno.h>

#define RUST_HASH_DIGITS 16

static const char *const sides[] = {"before", "after"};

size_t function_stem_length(const char *name)
{
    static const char *const marks[] = {".constprop.", ".isra.", ".part.",   ".cold.",
                                        ".lto_priv.",  ".llvm.", " [clone ."};
    const size_t hash_length = strlen("::h") + RUST_HASH_DIGITS;
    size_t length = strlen(name) - (ends_with(name, ".cold") ? strlen(".cold") : 0);

    for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
        const char *mark = strstr(name, marks[i]);

        if (mark && (marks[i][0] == ' ' || strspn(mark + strlen(marks[i]), "0123456789")))
            length = MIN(length, (size_t)(mark - name));
    }
    if (length > hash_length && starts_with(name + length - hash_length, "::h") &&
        strspn(name + length - RUST_HASH_DIGITS, "0123456789abcdef") >= RUST_HASH_DIGITS)
        length -= hash_length;
    return length;
}

static void append_function(struct buffer *identity, json_t *frame, const char *field)
{
    const char *name = json_string_value(json_object_get(frame, field))
                           ?: json_string_value(json_object_get(frame, "ip"))
                           ?: "";

    buffer_printf(identity, "%.*s\n", (int)function_stem_length(name), name);
}

static void append_identity(struct buffer *identity, enum query_key key, json_t *row)
{
    const char *field = query_key_name(key);
    json_t *value = json_object_get(row, field);

    if (json_is_array(value)) {
        for (size_t i = 0; i < json_array_size(value); i++)
            append_function(identity, json_array_get(value, i), "function");
    } else if (json_is_string(value) && (key == KEY_FUNCTION || key == KEY_CALLER)) {
        append_function(identity, row, field);
    } else if (json_is_string(value) && (key == KEY_SOURCE || key == KEY_OBJECT)) {
        buffer_printf(identity, "%s", path_basename(json_string_value(value)));
    } else {
        AUTO_FREE char *text = json_dumps(value, JSON_DUMP_FLAGS);

        buffer_printf(identity, "%s", text ?: "");
    }
    buffer_append(identity, "\t", 1);
}

static json_int_t number_at(json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

static void add_to_side(json_t *pair, size_t side, const struct sums *sums, enum query_sort compared)
{
    uint64_t measure = sums_measure(sums, compared);
    json_t *estimated = json_array();

    for (size_t i = 0; i < ARRAY_SIZE(sides); i++)
        if (json_is_estimate(pair, sides[i]) || (i == side && sums_is_estimate(sums, compared)))
            json_array_append_new(estimated, json_string(sides[i]));
    if (json_array_size(estimated))
        json_array_append_new(estimated, json_string("delta"));
    for (size_t i = 0; i < ARRAY_SIZE(sides); i++)
        json_object_set_new(pair, sides[i],
                            json_count(number_at(pair, sides[i]) + (i == side ? measure : 0)));
    json_object_set_new(pair, "delta", json_integer(number_at(pair, "after") - number_at(pair, "before")));
    json_object_set_new(pair, "estimated", estimated);
}

/* The members of a report's row, or of its columns, that come before the measures. */
static json_t *key_fields(json_t *row)
{
    json_t *fields = json_object(), *value;
    const char *name;

    json_object_foreach (row, name, value) {
        if (streq(name, "count"))
            break;
        json_object_set(fields, name, value);
    }
    return fields;
}

static int add_rows(json_t *pairs, struct report *report, const struct query *query, size_t side)
{
    AUTO_BUFFER struct buffer identity = {0};
    const enum query_key *keys = NULL;
    size_t key_count = query_keys(query, &keys);

    for (size_t i = 0; i < report_count(report); i++) {
        AUTO(json_decref) json_t *row = report_row_json(report, i);

        buffer_clear(&identity);
        for (size_t k = 0; k < key_count; k++)
            append_identity(&identity, keys[k], row);
        if (identity.error || (!json_object_get(pairs, identity.data) &&
                               json_object_set_new_nocheck(pairs, identity.data, key_fields(row)) < 0))
            return -ENOMEM;
        add_to_side(json_object_get(pairs, identity.data), side, &report_group(report, i)->sums,
                    query_sort(query));
    }
    return 0;
}

static void set_columns(json_t *answer, json_t *report_columns)
{
    json_t *columns = json_array(), *name;
    size_t index;

    json_array_foreach (report_columns, index, name) {
        if (streq(json_string_value(name), "count"))
            break;
        json_array_append(columns, name);
    }
    json_array_append_new(columns, json_string("before"));
    json_array_append_new(columns, json_string("after"));
    json_array_append_new(columns, json_string("delta"));
    json_array_append_new(columns, json_string("estimated"));
    json_object_set_new(answer, "columns", columns);
}

static int add_profile(json_t *answer, json_t *pairs, struct profile *profile, const struct query *query,
                       size_t side)
{
    AUTO(report_free) struct report *report = NULL;
    int r = report_new(profile, query, &report);

    if (r < 0)
        return r;

    AUTO(json_decref) json_t *summary = report_summary_json(report);
    json_t *totals = json_object_get(answer, "totals"), *its_totals = json_object_get(summary, "totals"),
           *note;
    const char *measure = query_sort(query) == SORT_COUNT ? "faults" : measure_field(query_sort(query));
    size_t index;

    if (!json_is_integer(json_object_get(its_totals, measure)))
        return -ENODATA;
    add_to_side(totals, side, report_totals(report), query_sort(query));
    json_object_set_new(totals, "lost",
                        json_count((uint64_t)number_at(totals, "lost") + number_at(its_totals, "lost")));
    json_array_foreach (json_object_get(summary, "notes"), index, note)
        answer_add_note(answer, "%s: %s", sides[side], json_string_value(note));
    set_columns(answer, json_object_get(summary, "columns"));
    return add_rows(pairs, report, query, side);
}

struct change {
    json_t *row;
    uint64_t size;
    uint64_t after;
    size_t arrival;
};

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;

    return compare_descending(a->size, b->size) ?: compare_descending(a->after, b->after)
                                                ?: compare_descending(b->arrival, a->arrival);
}

static int rank_pairs(json_t *answer, json_t *pairs, const struct query *query)
{
    AUTO_FREE struct change *changes = calloc(json_object_size(pairs) + 1, sizeof(*changes));
    size_t count = 0;
    const char *identity;
    json_t *row;
    int r = 0;

    if (!changes)
        return -ENOMEM;
    json_object_foreach (pairs, identity, row) {
        changes[count] = (struct change){row, llabs(number_at(row, "delta")), number_at(row, "after"), count};
        count++;
    }
    qsort(changes, count, sizeof(*changes), compare_changes);
    count = answer_limit(answer, query, count);
    for (size_t i = 0; r >= 0 && i < count; i++)
        r = answer_add_row(answer, json_incref(changes[i].row));
    return r;
}

int diff_to_json(struct profile *before, struct profile *after, const struct query *query, json_t **out)
{
    AUTO(query_free) struct query *unlimited = NULL;
    AUTO(json_decref) json_t *pairs = json_object();
    AUTO(json_decref)
    json_t *answer =
        json_pack("{ss s{} s[] s[]}", "measure", measure_field(query_sort(query)), "totals", "notes", "rows");
    int r = answer && pairs ? query_copy(query, &unlimited) : -ENOMEM;

    if (r < 0)
        return r;
    query_unset(unlimited, "limit");
    r = add_profile(answer, pairs, before, unlimited, 0)
            ?: add_profile(answer, pairs, after, unlimited, 1)
            ?: rank_pairs(answer, pairs, query);
    if (r < 0)
        return r;
    if (query_groups_by(query, KEY_IP) || query_groups_by(query, KEY_PID) || query_groups_by(query, KEY_TID))
        answer_add_note(answer,
                        "addresses and IDs are compared as they are, and differ between runs; function, "
                        "source, stack and comm do not");
    *out = TAKE(answer);
    return 0;
}
