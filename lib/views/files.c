/* Sums what was read into the page cache, and the faults, by file. */
#include "base/table.h"
#include "mappings.h"
#include "query/estimate.h"
#include "query/report.h"
#include "views/measure.h"
#include "views/memory.h"

#include <errno.h>

static const enum field_id columns[] = {
    FIELD_FILE,         FIELD_SIZE,  FIELD_READ_BYTES, FIELD_USED_BYTES, FIELD_LEAST_USED_BYTES,
    FIELD_REREAD_BYTES, FIELD_MAJOR, FIELD_TIME_NS,    FIELD_ESTIMATED,  FIELD_NONE};

struct tally {
    text_id path;
    /* end of key */
    uint32_t object; /* the latest version of the file */
    struct file_read_row read;
    struct sums faults;
};

static void note_object(struct tally *tally, const struct profile *profile, uint32_t object)
{
    if (profile_object(profile, object)->modified_ns >= profile_object(profile, tally->object)->modified_ns)
        tally->object = object;
}

static int count_reads(struct table *tallies, const struct profile *profile, struct filter *filter)
{
    PROFILE_FOREACH (profile, TABLE_FILE_READS, id) {
        const struct file_read_row *read = profile_file_read(profile, id);

        if (!filter_file_read(filter, read))
            continue;
        struct tally *tally = table_upsert(tallies, &profile_object(profile, read->object)->path);
        if (!tally)
            return -ENOMEM;
        note_object(tally, profile, read->object);
        file_read_add(&tally->read, read);
    }
    return 0;
}

static uint64_t path_of_fault(void *profile, const struct fault_row *fault)
{
    return profile_object(profile, profile_mapping(profile, fault->mapping)->object)->path;
}

/* A file whose pages were all cached gets no row, unless a fault had to wait for another's read of it. */
static int count_faults(struct table *tallies, struct profile *profile, struct filter *filter)
{
    for (int pass = 0; pass < 2; pass++) {
        PROFILE_FOREACH (profile, TABLE_FAULTS, id) {
            const struct fault_row *fault = profile_fault(profile, id);
            text_id path = path_of_fault(profile, fault);
            bool adds_row = fault->severity == SEVERITY_MAJOR && fault->cause != CAUSE_SWAP_IN;

            if (!path || adds_row != (pass == 0) || fault->flags & FAULT_UNTRACED ||
                !filter_fault(filter, fault))
                continue;
            struct tally *tally = adds_row ? table_upsert(tallies, &path) : table_lookup(tallies, &path);
            if (!tally && adds_row)
                return -ENOMEM;
            if (!tally)
                continue;
            note_object(tally, profile, profile_mapping(profile, fault->mapping)->object);
            sums_add(&tally->faults, fault);
        }
    }
    return 0;
}

struct order {
    bool is_by_faults;
    enum query_sort measure;
};

static int compare_tallies(const void *left, const void *right, void *context)
{
    const struct tally *a = *(const struct tally *const *)left, *b = *(const struct tally *const *)right;
    const struct order *order = context;
    int by_faults = compare_descending(sums_measure(&a->faults, order->measure),
                                       sums_measure(&b->faults, order->measure));

    return (order->is_by_faults ? by_faults : 0) ?: compare_descending(a->read.read_bytes, b->read.read_bytes) ?: (a > b) - (a < b);
}

/* A use can be counted for a later read than its own, and so outside the filters. */
static struct file_read_row within_bounds(struct file_read_row read)
{
    read.reached_bytes = MIN(read.reached_bytes, read.read_bytes);
    read.touched_bytes = MIN(read.touched_bytes, read.reached_bytes);
    return read;
}

static void set_reads(struct row *row, struct file_read_row read)
{
    row_set_count(row, FIELD_READ_BYTES, read.read_bytes);
    row_set_count(row, FIELD_USED_BYTES, read.reached_bytes);
    row_set_count(row, FIELD_LEAST_USED_BYTES, read.touched_bytes);
    row_set_count(row, FIELD_REREAD_BYTES, read.reread_bytes);
    row_mark_estimate(row, FIELD_USED_BYTES, read.touched_bytes < read.reached_bytes);
    row_mark_estimate(row, FIELD_REREAD_BYTES, read.unsure_bytes > 0);
}

static struct row *tally_row(const struct profile *profile, const struct tally *tally)
{
    struct row *row = row_new();

    row_set_name(row, FIELD_FILE, profile, tally->path);
    row_set_nonzero(row, FIELD_SIZE, profile_object(profile, tally->object)->size);
    row_set_count(row, FIELD_MAJOR, tally->faults.major);
    row_set_count_if(row, FIELD_TIME_NS, tally->faults.timed || !tally->faults.count,
                     sums_time_ns(&tally->faults));
    sums_set_estimated(&tally->faults, row);
    set_reads(row, tally->read);
    return row;
}

static void add_notes(struct answer *answer, const struct profile *profile, const struct table *tallies,
                      const struct file_read_row *total)
{
    if (!table_count(tallies))
        answer_add_note(answer, "no file was read into the page cache: all that was used was there already");
    if (total->touched_bytes < total->reached_bytes)
        answer_add_note(answer,
                        "used_bytes is an upper bound, and least_used_bytes a lower one: a fault also maps "
                        "the cached pages around it, whose use cannot be seen");
    if (total->unsure_bytes)
        answer_add_note(answer,
                        "reread_bytes is a lower bound: at --max-memory, faultd forgot which pages it had "
                        "seen read");
    if (table_lookup(tallies, &(text_id){0}))
        answer_add_note(answer,
                        "the row without a file has the first pages of programs, which exec reads, and "
                        "files whose names were folded away at --max-memory");
    if (sources_with(profile, SOURCE_FILE_READS) < profile_count(profile, TABLE_SOURCES))
        answer_add_note(answer, "some of the sources did not record reads of files");
}

int files_answer(struct profile *profile, const struct query *query, struct answer **out)
{
    AUTO(answer_free) struct answer *answer = NULL;
    AUTO(filter_free) struct filter *filter = NULL;
    AUTO(profile_free) struct profile *view = NULL;
    AUTO(table_free) struct table *tallies = NULL;
    struct file_read_row total = {0};

    if (!sources_with(profile, SOURCE_FILE_READS))
        return -ENODATA;

    int r = report_summarize(profile, query, columns, &answer) ?: filter_new(profile, query, &filter);
    r = r ?: table_new(sizeof(struct tally), sizeof(text_id), UINT32_MAX, &tallies);
    r = r ?: profile_estimate(profile, query, (struct grouping){path_of_fault, profile, true, true}, &view);
    r = r ?: count_reads(tallies, profile, filter) ?: count_faults(tallies, view ?: profile, filter);
    if (r < 0)
        return r;

    size_t count = table_count(tallies), shown = answer_limit(answer, query_limit(query), count);
    AUTO_FREE struct tally **sorted = calloc(count + 1, sizeof(*sorted));
    if (!sorted)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        sorted[i] = table_row(tallies, i + 1);
        sorted[i]->read = within_bounds(sorted[i]->read);
        file_read_add(&total, &sorted[i]->read);
    }
    qsort_r(sorted, count, sizeof(*sorted), compare_tallies,
            &(struct order){query_has(query, QUERY_SORT), query_sort(query)});
    for (size_t i = 0; r >= 0 && i < shown; i++)
        r = answer_add_row(answer, tally_row(profile, sorted[i]));
    set_reads(answer->totals, total);
    add_notes(answer, profile, tallies, &total);
    return r < 0 ? r : answer_finish(&answer, out);
}
