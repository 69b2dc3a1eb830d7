/* Adds up faults, and knows which of the sums are exact. */
#include "query/report.h"

void sums_add(struct sums *sums, const struct fault_row *fault)
{
    bool sampled = fault->flags & FAULT_ESTIMATED;

    sums->count += fault->count;
    sums->time_ns += fault->time_ns;
    sums->bytes += fault->bytes;
    sums->major += fault->severity == SEVERITY_MAJOR ? fault->count : 0;
    sums->huge += fault->flags & FAULT_HUGE ? fault->count : 0;
    sums->timed += fault->latency || fault->severity == SEVERITY_NEITHER ? fault->count : 0;
    sums->with_cause += fault->cause ? fault->count : 0;
    sums->with_severity += fault->severity || sampled ? fault->count : 0;
    sums->sampled += sampled ? fault->count : 0;
}

static uint64_t scale_up(uint64_t sum, uint64_t measured, uint64_t count)
{
    return measured && measured != count ? (uint64_t)((unsigned __int128)sum * count / measured) : sum;
}

uint64_t sums_time_ns(const struct sums *sums)
{
    return scale_up(sums->time_ns, sums->timed, sums->count);
}

uint64_t sums_bytes(const struct sums *sums)
{
    return scale_up(sums->bytes, sums->with_cause, sums->count);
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

void sums_set_estimated(const struct sums *sums, json_t *row)
{
    bool count = sums->count_is_estimate, detail = rests_on_samples(sums);
    const struct {
        const char *name;
        bool is_estimate;
    } fields[] = {
        {"faults", count},
        {"reads", count},
        {"writes", count},
        {"count", count},
        {"percent", count},
        {"major", sums_is_estimate(sums, SORT_MAJOR)},
        {"time_ns", sums_is_estimate(sums, SORT_TIME)},
        {"bytes", detail || sums->with_cause != sums->count},
        {"huge_pages", detail},
        {"p50_ns", detail},
        {"p90_ns", detail},
        {"p99_ns", detail},
    };
    json_t *names = json_array();

    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        if (fields[i].is_estimate && json_is_number(json_object_get(row, fields[i].name)))
            json_array_append_new(names, json_string(fields[i].name));
    json_object_set_new(row, "estimated", names);
}
