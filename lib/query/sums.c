/* Adds up faults, and knows which of the sums are exact. */
#include "query/report.h"

#include "model/samples.h"

static void add_unmeasured(struct unmeasured *left, const struct fault_row *fault, bool is_known,
                           uint64_t sum)
{
    if (!is_known) {
        left->count += fault->flags & FAULT_SKIPPED ? fault->count : 0;
    } else if (fault_is_ordinary(fault) && !(fault->flags & FAULT_HUGE)) {
        left->typical_count += fault->count;
        left->typical_sum += sum;
    }
}

void sums_add(struct sums *sums, const struct fault_row *fault)
{
    bool sampled = fault->flags & (FAULT_ESTIMATED | FAULT_SKIPPED);

    sums->count += fault->count;
    sums->time_ns += fault->time_ns;
    sums->bytes += fault->bytes;
    sums->major += fault->severity == SEVERITY_MAJOR ? fault->count : 0;
    sums->huge += fault->flags & FAULT_HUGE ? fault->count : 0;
    sums->timed += fault->latency || fault->severity == SEVERITY_NEITHER ? fault->count : 0;
    sums->with_cause += fault->cause ? fault->count : 0;
    sums->with_severity += fault->severity || sampled ? fault->count : 0;
    sums->sampled += sampled ? fault->count : 0;
    add_unmeasured(&sums->time_left, fault, fault->latency, fault->time_ns);
    add_unmeasured(&sums->bytes_left, fault, fault->cause, fault->bytes);
}

static uint64_t scale_up(uint64_t sum, uint64_t measured, uint64_t count)
{
    return measured && measured != count ? (uint64_t)((unsigned __int128)sum * count / measured) : sum;
}

/* A major fault or a wait says nothing about a skipped fault. */
static uint64_t estimate_sum(uint64_t sum, uint64_t measured, uint64_t count, const struct unmeasured *left)
{
    return scale_up(sum, measured, count - left->count) +
           (left->typical_count ? scale_up(left->typical_sum, left->typical_count, left->count) : 0);
}

uint64_t sums_time_ns(const struct sums *sums)
{
    return estimate_sum(sums->time_ns, sums->timed, sums->count, &sums->time_left);
}

uint64_t sums_bytes(const struct sums *sums)
{
    return estimate_sum(sums->bytes, sums->with_cause, sums->count, &sums->bytes_left);
}

static bool rests_on_samples(const struct sums *sums)
{
    return sums->sampled || sums->count_is_estimate;
}

bool sums_is_estimate(const struct sums *sums, enum query_sort measure)
{
    if (measure == SORT_COUNT)
        return sums->count_is_estimate;
    if (measure == SORT_MAJOR)
        return sums->with_severity && sums->with_severity != sums->count;
    return rests_on_samples(sums) || (sums->timed && sums->timed != sums->count);
}

void sums_set_estimated(const struct sums *sums, struct row *row)
{
    bool count = sums->count_is_estimate, detail = rests_on_samples(sums);

    row_list_estimates(row);
    FIELDS_FOREACH (FIELDS(FIELD_FAULTS, FIELD_READS, FIELD_WRITES, FIELD_COUNT, FIELD_PERCENT), field)
        row_mark_estimate(row, *field, count);
    row_mark_estimate(row, FIELD_MAJOR, sums_is_estimate(sums, SORT_MAJOR));
    row_mark_estimate(row, FIELD_TIME_NS, sums_is_estimate(sums, SORT_TIME));
    row_mark_estimate(row, FIELD_BYTES, detail || sums->with_cause != sums->count);
    FIELDS_FOREACH (FIELDS(FIELD_HUGE_PAGES, FIELD_P50_NS, FIELD_P90_NS, FIELD_P99_NS), field)
        row_mark_estimate(row, *field, detail);
}
