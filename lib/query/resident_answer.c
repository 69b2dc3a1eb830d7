/* Groups and ranks the holdings, and makes the answer. */
#include "resident_private.h"

#include "base/table.h"

#include <errno.h>

struct held_group {
    const struct fault_row *fault; /* one of its holdings: they all agree on the query's keys */
    struct held_sums sums;
    bool is_other;
    bool was_listed_earlier;
    uint64_t section;       /* its value of `per`, or its time */
    uint64_t section_bytes; /* of all groups that share its value of `per` */
};

struct section {
    uint64_t value;
    uint64_t bytes;
};

static int group_holdings(const struct resident *resident, struct keys *keys, struct buffer *groups)
{
    AUTO(table_free) struct table *ids = NULL;
    const enum query_key *list = NULL;
    bool has_sections =
        query_keys(resident->query, &list) && (list[0] == KEY_TIME || query_has(resident->query, QUERY_PER));

    if (table_new(keys_packed_size(keys), keys_packed_size(keys), UINT32_MAX, &ids) < 0)
        return -ENOMEM;
    HELD_FOREACH (resident, held) {
        struct packed_keys packed = {0};
        struct held_group first = {.fault = &held->fault, .is_other = keys_pack(keys, &held->fault, &packed)};
        uint32_t id = 0;

        first.section = has_sections ? keys_first_value(keys, &packed) : 0;
        int r = table_intern(ids, &packed, &id);
        if (r < 0 || (r > 0 && buffer_append(groups, &first, sizeof(first)) < 0) || !groups->data)
            return -ENOMEM;

        struct held_group *group = (struct held_group *)groups->data + (id - 1);
        held_sums_add(&group->sums, &held->sums);
        group->was_listed_earlier |= held->sums.earlier != 0;
    }
    return 0;
}

static int weigh_sections(struct held_group *groups, size_t count)
{
    AUTO(table_free) struct table *sections = NULL;

    if (table_new(sizeof(struct section), sizeof(uint64_t), UINT32_MAX, &sections) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        struct section *section = table_upsert(sections, &groups[i].section);

        if (!section)
            return -ENOMEM;
        section->bytes += groups[i].sums.resident;
    }
    for (size_t i = 0; i < count; i++)
        groups[i].section_bytes = ((struct section *)table_lookup(sections, &groups[i].section))->bytes;
    return 0;
}

static int64_t growth_of(const struct held_sums *sums)
{
    return (int64_t)(sums->resident - sums->earlier);
}

#define DESCENDING(a, b) (((a) < (b)) - ((a) > (b)))

static int compare_groups(const void *left, const void *right, void *order)
{
    const struct held_group *a = left, *b = right;
    enum field_id field = *(const enum field_id *)order;

    return DESCENDING(a->section_bytes, b->section_bytes)
               ?: DESCENDING(b->section, a->section)
               ?: (field == FIELD_GROWTH_BYTES ? DESCENDING(growth_of(&a->sums), growth_of(&b->sums)) : 0)
               ?: (field == FIELD_TOUCHED_BYTES ? DESCENDING(a->sums.touched, b->sums.touched) : 0)
               ?: DESCENDING(a->sums.resident, b->sums.resident)
               ?: DESCENDING(a->sums.touched, b->sums.touched) ?: DESCENDING(b->fault, a->fault);
}

static void set_measures(struct row *row, const struct held_sums *sums, bool earlier_is_unsure)
{
    row_set_count(row, FIELD_RESIDENT_BYTES, sums->resident);
    row_set_integer(row, FIELD_GROWTH_BYTES, growth_of(sums));
    row_set_count(row, FIELD_TOUCHED_BYTES, sums->touched);
    row_list_estimates(row);
    row_mark_estimate(row, FIELD_RESIDENT_BYTES, sums->is_estimate);
    row_mark_estimate(row, FIELD_GROWTH_BYTES,
                      sums->is_estimate || sums->earlier_is_estimate || earlier_is_unsure);
    row_mark_estimate(row, FIELD_TOUCHED_BYTES, sums->is_estimate);
}

static struct row *group_row(const struct resident *resident, struct keys *keys,
                             const struct held_group *group)
{
    const enum query_key *list = NULL;
    size_t key_count = query_keys(resident->query, &list);
    struct row *row = row_new();

    for (size_t i = 0; i < key_count; i++)
        keys_set_fields(keys, list[i], group->fault, row);
    set_measures(row, &group->sums,
                 resident->totals.earlier_is_incomplete && (!group->was_listed_earlier || group->is_other));
    row_set_flag(row, FIELD_OTHER, group->is_other);
    return row;
}

static void set_totals(const struct resident *resident, struct row *row)
{
    const struct resident_totals *totals = &resident->totals;
    bool has_counts = totals->unchecked < totals->processes;

    set_measures(row, &totals->held, false);
    row_set_count_if(row, FIELD_UNATTRIBUTED_BYTES, has_counts, totals->unattributed);
    row_set_count_if(row, FIELD_KERNEL_BYTES, has_counts, totals->kernel);
    row_set_count_if(row, FIELD_SWAPPED_BYTES, has_counts, totals->swapped);
    row_set_count(row, FIELD_PROCESSES, totals->processes);
    row_mark_estimate(row, FIELD_UNATTRIBUTED_BYTES, totals->kernel_is_estimate || totals->is_sampled);
    row_mark_estimate(row, FIELD_KERNEL_BYTES, totals->kernel_is_estimate);
}

int resident_head(struct resident *resident, struct answer **out)
{
    AUTO(answer_free) struct answer *answer = NULL;
    AUTO(filter_free) struct filter *filter = NULL;
    const struct resident_totals *totals = &resident->totals;

    if (answer_new(NULL, &answer) < 0 || filter_new(resident->profile, resident->query, &filter) < 0)
        return -ENOMEM;
    set_totals(resident, answer->totals);
    row_set_count(answer->totals, FIELD_LOST, filter_lost(filter, LOSS_FAULTS));
    row_set_time_if(answer->window, FIELD_SINCE, totals->processes, totals->span.first_ns);
    row_set_time_if(answer->window, FIELD_UNTIL, totals->processes, totals->span.last_ns);
    resident_add_notes(resident, answer);
    return answer_finish(&answer, out);
}

static int add_rows(struct resident *resident, struct keys *keys, const struct held_group *groups,
                    size_t count, struct answer *answer)
{
    size_t limit = query_limit(resident->query) ?: SIZE_MAX;
    bool per = query_has(resident->query, QUERY_PER);
    int r = 0;

    for (size_t i = 0, taken = 0; r >= 0 && i < count; i++) {
        if (per && i > 0 && groups[i].section != groups[i - 1].section)
            taken = 0;
        if (taken++ < limit)
            r = answer_add_row(answer, group_row(resident, keys, &groups[i]));
    }
    answer->row_count = count;
    return r;
}

int resident_answer(struct resident *resident, enum field_id order, struct answer **out)
{
    AUTO(answer_free) struct answer *answer = NULL;
    AUTO(keys_free) struct keys *keys = NULL;
    AUTO_BUFFER struct buffer list = {0};
    const enum query_key *by = NULL;
    int r = resident_head(resident, &answer) ?: keys_new(resident->profile, resident->query, &keys)
            ?: group_holdings(resident, keys, &list);
    struct held_group *groups = (struct held_group *)list.data;
    size_t count = list.size / sizeof(*groups);

    query_keys(resident->query, &by);
    if (r == 0 && by[0] != KEY_TIME)
        r = weigh_sections(groups, count);
    if (r != 0)
        return r;
    if (count)
        qsort_r(groups, count, sizeof(*groups), compare_groups, &order);
    answer_set_columns_like(
        answer,
        group_row(resident, keys, &(struct held_group){.fault = profile_fault(resident->profile, 0)}));
    return add_rows(resident, keys, groups, count, answer) ?: answer_finish(&answer, out);
}

int resident_at_end(struct profile *profile, const struct query *query, struct answer **out)
{
    AUTO(resident_free) struct resident *resident = NULL;
    int r = resident_new(profile, query, RESIDENT_AT_END, &resident);

    return r != 0 ? r : resident_answer(resident, FIELD_RESIDENT_BYTES, out);
}
