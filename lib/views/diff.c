/* Matches the rows of two reports. */
#include "views/diff.h"

#include "base/buffer.h"
#include "base/table.h"
#include "base/text.h"
#include "query/report.h"
#include "views/measure.h"

#include <errno.h>
#include <xxhash.h>

#define RUST_HASH_DIGITS 16

static const enum field_id sides[] = {FIELD_BEFORE, FIELD_AFTER};

/* The groups of both profiles that have the same names. */
struct pair {
    XXH128_hash_t names;
    /* end of key */
    uint64_t measures[2]; /* by side */
    bool is_estimate[2];
    uint8_t first_side; /* where it was first seen, which gives its row's keys */
    size_t first_group;
};

struct comparison {
    const struct query *query;
    struct resident *const *residents; /* by side, or NULL where faults are compared */
    struct report *reports[2];
    struct table *pairs;
    struct pair totals;
    struct answer *answer;
};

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

static void append_names(struct buffer *names, const struct row *row, enum field_id field)
{
    struct value value = row_get(row, field);

    if (value.type == VALUE_STACK) {
        for (size_t i = 0; i < value.list->count; i++)
            append_names(names, value.list->items[i],
                         row_knows(value.list->items[i], FIELD_FUNCTION) ? FIELD_FUNCTION : FIELD_IP);
    } else if (value.type == VALUE_FUNCTION) {
        buffer_append(names, value.text, function_stem_length(value.text));
    } else if (type_is_text(value.type)) {
        buffer_printf(names, "%s",
                      field_describe(field)->differs_by_folder ? path_basename(value.text) : value.text);
    } else if (value.type == VALUE_FLAG) {
        buffer_printf(names, "%d", value.flag);
    } else if (value.type != VALUE_UNKNOWN) {
        buffer_append(names, &value.integer, sizeof(value.integer));
    }
    buffer_append(names, (char[]){'\0', (char)value.type}, 2);
}

static void add_to_side(struct pair *pair, size_t side, const struct sums *sums, enum query_sort compared)
{
    uint64_t room = INT64_MAX - pair->measures[side];

    pair->measures[side] += MIN(sums_measure(sums, compared), room);
    pair->is_estimate[side] |= sums_is_estimate(sums, compared);
}

static int64_t change_of(const struct pair *pair)
{
    return (int64_t)pair->measures[1] - (int64_t)pair->measures[0];
}

static enum field_id compared_field(const struct comparison *comparison)
{
    return comparison->residents ? FIELD_RESIDENT_BYTES : measure_field(query_sort(comparison->query));
}

static void set_measures(struct row *row, const struct pair *pair, enum field_id compared)
{
    enum value_type type = field_describe(compared)->type;

    for (size_t side = 0; side < ARRAY_SIZE(sides); side++)
        row_set(row, sides[side],
                (struct value){type, pair->is_estimate[side], .integer = (int64_t)pair->measures[side]});
    row_set(row, FIELD_DELTA,
            (struct value){type == VALUE_COUNT ? VALUE_CHANGE : type,
                           pair->is_estimate[0] || pair->is_estimate[1], .integer = change_of(pair)});
    row_list_estimates(row);
}

static int pair_groups(struct comparison *comparison, size_t side)
{
    struct report *report = comparison->reports[side];
    AUTO_BUFFER struct buffer names = {0};
    const enum query_key *keys = NULL;
    size_t key_count = query_keys(comparison->query, &keys);

    for (size_t i = 0; i < report_count(report); i++) {
        AUTO(row_unref) struct row *row = report_key_row(report, i);
        uint32_t id = 0;

        buffer_clear(&names);
        for (size_t k = 0; k < key_count; k++)
            append_names(&names, row, key_field(keys[k]));

        XXH128_hash_t hash = XXH3_128bits(names.data, names.size);
        int added = row_error(row) ?: names.error ?: table_intern(comparison->pairs, &hash, &id);
        if (added < 0)
            return added;

        struct pair *pair = table_row(comparison->pairs, id);
        if (added)
            *pair = (struct pair){hash, .first_side = side, .first_group = i};
        add_to_side(pair, side, &report_group(report, i)->sums, query_sort(comparison->query));
        pair->is_estimate[side] |= comparison->residents && report_group(report, i)->sums.sampled;
    }
    return 0;
}

/* A report's columns up to its first measure, then ours. */
static void set_columns(struct answer *answer, const enum field_id *of_report)
{
    answer_set_columns(answer, NULL);
    for (; *of_report && !field_describe(*of_report)->is_measure; of_report++)
        answer_add_column(answer, *of_report);
    FIELDS_FOREACH (FIELDS(FIELD_BEFORE, FIELD_AFTER, FIELD_DELTA, FIELD_ESTIMATED), field)
        answer_add_column(answer, *field);
}

static int add_profile(struct comparison *comparison, struct profile *profile, size_t side, uint64_t *lost)
{
    AUTO(answer_free) struct answer *head = NULL, *of_memory = NULL;
    enum query_sort compared = query_sort(comparison->query);
    int r = report_new(profile, comparison->query, &comparison->reports[side])
                ?: report_head(comparison->reports[side], &head);

    if (r == 0 && comparison->residents)
        r = resident_head(comparison->residents[side], &of_memory);
    if (r != 0)
        return r;
    if (compared != SORT_COUNT && !row_knows(head->totals, measure_field(compared)))
        return -ENODATA;
    add_to_side(&comparison->totals, side, report_totals(comparison->reports[side]), compared);

    const struct answer *summary = of_memory ?: head;
    comparison->totals.is_estimate[side] |= row_is_estimate(summary->totals, FIELD_RESIDENT_BYTES);
    *lost += row_integer(summary->totals, FIELD_LOST);
    for (size_t i = 0; i < summary->notes.count; i++)
        answer_add_note(comparison->answer, "%s: %s", field_name(sides[side]), summary->notes.items[i]);
    set_columns(comparison->answer, head->columns);
    return pair_groups(comparison, side);
}

static int compare_pairs(const void *left, const void *right)
{
    const struct pair *a = *(const struct pair *const *)left, *b = *(const struct pair *const *)right;

    return compare_descending(llabs(change_of(a)), llabs(change_of(b)))
               ?: compare_descending(a->measures[1], b->measures[1]) ?: (a > b) - (a < b);
}

static int add_rows(struct comparison *comparison, size_t limit)
{
    size_t count = table_count(comparison->pairs);
    AUTO_FREE const struct pair **sorted = calloc(count + 1, sizeof(*sorted));
    int r = 0;

    if (!sorted)
        return -ENOMEM;
    TABLE_FOREACH (comparison->pairs, id)
        sorted[id - 1] = table_row(comparison->pairs, id);
    qsort(sorted, count, sizeof(*sorted), compare_pairs);
    count = answer_limit(comparison->answer, limit, count);
    for (size_t i = 0; r >= 0 && i < count; i++) {
        struct row *row = report_key_row(comparison->reports[sorted[i]->first_side], sorted[i]->first_group);

        set_measures(row, sorted[i], compared_field(comparison));
        r = answer_add_row(comparison->answer, row);
    }
    return r;
}

static void comparison_release(struct comparison *comparison)
{
    report_free(comparison->reports[0]);
    report_free(comparison->reports[1]);
    table_free(comparison->pairs);
    answer_free(comparison->answer);
}

static int compare(struct profile *before, struct profile *after, struct resident *const *residents,
                   const struct query *query, struct answer **out)
{
    AUTO(query_free) struct query *unlimited = NULL;
    __attribute__((cleanup(comparison_release))) struct comparison comparison = {.residents = residents};
    uint64_t lost = 0;

    if (query_copy(query, &unlimited) < 0 || answer_new(NULL, &comparison.answer) < 0 ||
        table_new(sizeof(struct pair), offsetof(struct pair, measures), UINT32_MAX, &comparison.pairs) < 0)
        return -ENOMEM;
    query_unset(unlimited, QUERY_LIMIT);
    comparison.query = unlimited;

    int r = add_profile(&comparison, before, 0, &lost) ?: add_profile(&comparison, after, 1, &lost) ?: add_rows(&comparison, query_limit(query));
    if (r < 0)
        return r;
    set_measures(comparison.answer->totals, &comparison.totals, compared_field(&comparison));
    row_set_count(comparison.answer->totals, FIELD_LOST, lost);
    row_set_text(comparison.answer->about, FIELD_MEASURE, field_name(compared_field(&comparison)));
    if (query_groups_by(query, KEY_IP) || query_groups_by(query, KEY_PID) || query_groups_by(query, KEY_TID))
        answer_add_note(comparison.answer,
                        "addresses and IDs are compared as they are, and differ between runs; function, "
                        "source, stack and comm do not");
    return answer_finish(&comparison.answer, out);
}

int diff_answer(struct profile *before, struct profile *after, const struct query *query, struct answer **out)
{
    return compare(before, after, NULL, query, out);
}

int diff_resident(struct resident *before, struct resident *after, struct answer **out)
{
    return compare(resident_as_faults(before), resident_as_faults(after),
                   (struct resident *[]){before, after}, resident_query(after), out);
}
