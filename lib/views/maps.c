/* Sums faults by mapping, and within each by the object whose code made them. */
#include "base/table.h"
#include "mappings.h"
#include "query/estimate.h"
#include "query/frames.h"
#include "query/report.h"
#include "views/measure.h"
#include "views/memory.h"

#include <errno.h>

static const enum field_id columns[] = {FIELD_PID,    FIELD_COMM,      FIELD_MAPPING,   FIELD_START,
                                        FIELD_END,    FIELD_PERMS,     FIELD_READS,     FIELD_WRITES,
                                        FIELD_COUNT,  FIELD_MAJOR,     FIELD_TIME_NS,   FIELD_MAPPED_BY,
                                        FIELD_ORIGIN, FIELD_ACCESSORS, FIELD_ESTIMATED, FIELD_NONE};

struct tally {
    uint32_t process;
    uint32_t mapping;
    text_id object; /* 0 in a mapping's own tally */
    /* end of key */
    uint32_t next; /* a mapping's first accessor, or an accessor's next */
    uint64_t reads;
    uint64_t writes;
    struct sums sums;
};

struct tallies {
    struct table *mappings;
    struct table *accessors;
};

static void tallies_release(struct tallies *tallies)
{
    table_free(tallies->mappings);
    table_free(tallies->accessors);
}

static void tally_add(struct tally *tally, const struct fault_row *fault)
{
    tally->reads += fault->kind == KIND_READ || fault->kind == KIND_EXEC ? fault->count : 0;
    tally->writes += fault->kind == KIND_WRITE || fault->kind == KIND_WRPROTECT ? fault->count : 0;
    sums_add(&tally->sums, fault);
}

static int count_fault(struct tallies *tallies, const struct profile *profile, const struct fault_row *fault)
{
    const struct place_row *place = profile_place(profile, profile_frame(profile, fault->frame)->place);
    struct tally key = {.process = profile_thread(profile, fault->thread)->process,
                        .mapping = fault->mapping};
    struct tally *mapping = table_upsert(tallies->mappings, &key);
    uint32_t id = 0;

    key.object = profile_object(profile, place->object)->path;
    int added = mapping ? table_intern(tallies->accessors, &key, &id) : -ENOMEM;
    if (added < 0)
        return added;

    struct tally *accessor = table_row(tallies->accessors, id);
    if (added) {
        accessor->next = mapping->next;
        mapping->next = id;
    }
    tally_add(mapping, fault);
    tally_add(accessor, fault);
    return 0;
}

static uint64_t row_of_fault(void *profile, const struct fault_row *fault)
{
    return grouping_add(grouping_add(0, profile_thread(profile, fault->thread)->process), fault->mapping);
}

static int count_faults(struct tallies *tallies, struct profile *profile, const struct query *query)
{
    AUTO(filter_free) struct filter *filter = NULL;
    AUTO(profile_free) struct profile *view = NULL;
    size_t key_size = offsetof(struct tally, next);
    int r = filter_new(profile, query, &filter) ?: profile_estimate(profile, query, (struct grouping){row_of_fault, profile, true, true}, &view)
                ?: table_new(sizeof(struct tally), key_size, UINT32_MAX, &tallies->mappings)
                ?: table_new(sizeof(struct tally), key_size, UINT32_MAX, &tallies->accessors);

    profile = view ?: profile;
    for (uint32_t id = 1; r >= 0 && id <= profile_count(profile, TABLE_FAULTS); id++) {
        const struct fault_row *fault = profile_fault(profile, id);

        if (!(fault->flags & FAULT_UNTRACED) && filter_fault(filter, fault))
            r = count_fault(tallies, profile, fault);
    }
    return r;
}

static int compare_tallies(const void *left, const void *right, void *order)
{
    const struct tally *a = *(const struct tally *const *)left, *b = *(const struct tally *const *)right;
    enum query_sort measure = *(enum query_sort *)order;

    return compare_descending(sums_measure(&a->sums, measure), sums_measure(&b->sums, measure))
               ?: compare_descending(a->sums.count, b->sums.count)
               ?: (a > b) - (a < b);
}

static int list_accessors(const struct profile *profile, const struct table *accessors, uint32_t first,
                          struct row_list *out)
{
    size_t count = 0;

    for (uint32_t id = first; id; id = ((struct tally *)table_row(accessors, id))->next)
        count++;

    AUTO_FREE const struct tally **sorted = calloc(count + 1, sizeof(*sorted));
    if (!sorted)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        sorted[i] = table_row(accessors, i ? sorted[i - 1]->next : first);
    qsort_r(sorted, count, sizeof(*sorted), compare_tallies, &(enum query_sort){SORT_COUNT});
    for (size_t i = 0; i < count; i++) {
        struct row *row = row_new();

        row_set_name(row, FIELD_OBJECT, profile, sorted[i]->object);
        row_set_count(row, FIELD_READS, sorted[i]->reads);
        row_set_count(row, FIELD_WRITES, sorted[i]->writes);
        row_list_add(out, row);
    }
    return out->error;
}

static void set_perms(struct row *row, uint32_t perms)
{
    const char text[] = {perms & PERM_READ ? 'r' : '-', perms & PERM_WRITE ? 'w' : '-',
                         perms & PERM_EXEC ? 'x' : '-', perms & PERM_SHARED ? 's' : 'p', '\0'};

    row_set_text(row, FIELD_PERMS, perms & PERM_KNOWN ? text : NULL);
}

void row_set_mapping(struct row *row, struct profile *profile, uint32_t id)
{
    const struct mapping_row *mapping = profile_mapping(profile, id);
    text_id mapper = frame_caller(profile, mapping->origin, 0).function
                         ?: frame_innermost(profile, profile_stack(profile, mapping->origin)->frame).function;

    row_set_name(row, FIELD_MAPPING, profile, mapping->name);
    row_set_range(row, mapping);
    set_perms(row, mapping->perms);
    row_set_name(row, FIELD_MAPPED_BY, profile, mapper);
}

static struct row *tally_row(struct profile *profile, const struct tallies *tallies,
                             const struct tally *tally)
{
    const struct mapping_row *mapping = profile_mapping(profile, tally->mapping);
    const struct sums *sums = &tally->sums;
    struct row *row = row_new();
    struct row_list accessors = {0};

    row_set_process(row, profile, tally->process);
    row_set_mapping(row, profile, tally->mapping);
    row_set_count(row, FIELD_READS, tally->reads);
    row_set_count(row, FIELD_WRITES, tally->writes);
    row_set_count(row, FIELD_COUNT, sums->count);
    row_set_count_if(row, FIELD_MAJOR, sums->with_severity, sums->major);
    row_set_count_if(row, FIELD_TIME_NS, sums->timed, sums_time_ns(sums));
    sums_set_estimated(sums, row);
    row_set_stack(row, FIELD_ORIGIN, profile, mapping->origin, 0);
    accessors.error = list_accessors(profile, tallies->accessors, tally->next, &accessors);
    row_set_list(row, FIELD_ACCESSORS, &accessors);
    return row;
}

int maps_answer(struct profile *profile, const struct query *query, struct answer **out)
{
    __attribute__((cleanup(tallies_release))) struct tallies tallies = {0};
    AUTO(answer_free) struct answer *answer = NULL;

    if (never_recorded(profile, TABLE_MAPPINGS))
        return -ENODATA;

    int r = report_summarize(profile, query, columns, &answer) ?: count_faults(&tallies, profile, query);
    if (r < 0)
        return r;

    size_t count = table_count(tallies.mappings), shown = answer_limit(answer, query_limit(query), count);
    AUTO_FREE const struct tally **sorted = calloc(count + 1, sizeof(*sorted));
    if (!sorted)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        struct tally *tally = table_row(tallies.mappings, i + 1);

        tally->sums.count_is_estimate = row_is_estimate(answer->totals, FIELD_FAULTS);
        sorted[i] = tally;
    }
    qsort_r(sorted, count, sizeof(*sorted), compare_tallies, &(enum query_sort){query_sort(query)});
    for (size_t i = 0; r >= 0 && i < shown; i++)
        r = answer_add_row(answer, tally_row(profile, &tallies, sorted[i]));
    return r < 0 ? r : answer_finish(&answer, out);
}
