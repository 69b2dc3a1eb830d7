/* A report as the interface's JSON. */
#include "report_private.h"

#include "base/human.h"
#include "query/filter.h"
#include "query/values.h"

#include <errno.h>

#define LATENCY_CLASSES 64

/* What the profile's sources record, which tells a known 0 from an unknown one. */
struct coverage {
    bool timing;
    bool clock;
    bool accesses;
};

static struct coverage coverage_of(const struct profile *profile)
{
    struct coverage coverage = {0};

    PROFILE_FOREACH (profile, TABLE_SOURCES, id) {
        const struct source_row *source = profile_source(profile, id);

        coverage.timing |= source->capture >= CAPTURE_TIMING;
        coverage.clock |= source->clock != SOURCE_CLOCK_NONE;
        coverage.accesses |= source->accesses;
    }
    return coverage;
}

static void set_measure(json_t *row, const char *field, bool known, uint64_t value)
{
    json_object_set_new(row, field, known ? json_count(value) : json_null());
}

static void set_measures(json_t *row, const struct sums *sums, bool none_is_zero)
{
    bool zero = none_is_zero && sums->count == 0;

    set_measure(row, "major", sums->with_severity || zero, sums->major);
    set_measure(row, "time_ns", sums->timed || zero, sums_time_ns(sums));
    set_measure(row, "bytes", sums->with_cause || zero, sums_bytes(sums));
    set_measure(row, "huge_pages", sums->with_cause || zero, sums->huge);
}

/* Each percentile is the mean of the class that holds it. */
static void set_percentiles(const struct report *report, uint32_t place, json_t *row)
{
    static const struct {
        const char *field;
        unsigned percent;
    } wanted[] = {{"p50_ns", 50}, {"p90_ns", 90}, {"p99_ns", 99}};
    const struct latency_bin *bins[LATENCY_CLASSES];
    size_t bin_count = 0, bin = 0;
    uint64_t total = 0, below = 0;

    for (uint32_t latency = 1; table_count(report->latencies) && latency <= LATENCY_CLASSES; latency++) {
        bins[bin_count] =
            table_lookup(report->latencies, &(struct latency_bin){.place = place, .latency = latency});
        if (bins[bin_count])
            total += bins[bin_count++]->count;
    }
    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
        while (bin + 1 < bin_count && (below + bins[bin]->count) * 100 < total * wanted[i].percent)
            below += bins[bin++]->count;
        set_measure(row, wanted[i].field, bin_count,
                    bin_count ? bins[bin]->time_ns / MAX(bins[bin]->count, 1) : 0);
    }
}

static json_t *group_to_json(struct report *report, uint32_t place)
{
    const struct group *group = &report->shown[place];
    const enum query_key *keys = NULL;
    size_t key_count = query_keys(report->query, &keys);
    json_t *row = json_object();

    for (size_t i = 0; i < key_count; i++)
        keys_set_fields(report->keys, keys[i], group->fault ?: profile_fault(report->profile, 0), row);
    json_object_set_new(row, "count", json_count(group->sums.count));
    json_object_set_new(row, "percent", json_percent(group->sums.count, report->totals.count));
    set_measures(row, &group->sums, false);
    set_percentiles(report, place, row);
    sums_set_estimated(&group->sums, row);
    if (report->totals.count_is_estimate && !group->sums.count_is_estimate)
        json_array_append_new(json_object_get(row, "estimated"), json_string("percent"));
    json_object_set_new(row, "other", json_boolean(group->other));
    return row;
}

json_t *report_row_json(struct report *report, size_t index)
{
    return group_to_json(report, index + 1);
}

static json_t *columns_json(struct report *report)
{
    AUTO(json_decref) json_t *blank = group_to_json(report, 0);
    json_t *columns = json_array(), *value = NULL;
    const char *name = NULL;

    json_object_foreach (blank, name, value)
        json_array_append_new(columns, json_string(name));
    return columns;
}

static json_t *totals_json(const struct report *report, struct coverage coverage)
{
    json_t *totals =
        json_pack("{so so}", "faults", json_count(report->totals.count), "lost", json_count(report->lost));

    set_measure(totals, "untraced", coverage.timing, report->untraced);
    set_measures(totals, &report->totals, coverage.timing);
    json_object_set_new(totals, "sampled", json_count(report->totals.sampled));
    sums_set_estimated(&report->totals, totals);
    return totals;
}

static json_t *notes_json(const struct report *report)
{
    json_t *notes = json_notes(report->profile);

    if (report->totals.sampled)
        json_array_append_new(
            notes,
            json_sprintf("the stack, cause and time of %s faults are estimated from samples (--budget)",
                         human_count(report->totals.sampled).text));
    else if (report->totals.timed && report->totals.timed != report->totals.count)
        json_array_append_new(
            notes, json_sprintf("%s faults were not timed, so times and bytes are scaled up from the others",
                                human_count(report->totals.count - report->totals.timed).text));
    if (report->totals.time_left.count && !report->totals.time_left.typical_count)
        json_array_append_new(notes, json_sprintf("%s faults have no timed sample, so their time is left out",
                                                  human_count(report->totals.time_left.count).text));
    if (report->sampled_out)
        json_array_append_new(notes, json_sprintf(SAMPLED_OUT_NOTE, report->sampled_out));
    if (report->unjudged)
        json_array_append_new(notes, json_sprintf(UNJUDGED_NOTE, report->unjudged));
    if (!report->window_exact)
        json_array_append_new(notes, json_string("times are approximate: some faults were counted in buckets "
                                                 "that reach across the times asked for"));
    return notes;
}

/* The parts of the window in which nothing was recorded. */
static json_t *gaps_json(const struct report *report)
{
    AUTO(filter_free) struct filter *filter = NULL;
    json_t *gaps = filter_new(report->profile, report->query, &filter) < 0 ? NULL : json_array();

    for (uint32_t id = 1; gaps && id <= profile_count(report->profile, TABLE_LOSSES); id++) {
        const struct loss_row *loss = profile_loss(report->profile, id);

        if (loss->kind == LOSS_TIME && filter_loss(filter, loss))
            json_array_append_new(gaps, json_pack("{so so}", "since", json_seconds(loss->span.first_ns),
                                                  "until", json_seconds(loss->span.last_ns)));
    }
    return gaps;
}

json_t *report_summary_json(struct report *report)
{
    struct coverage coverage = coverage_of(report->profile);
    bool timed = coverage.clock && report->totals.count;
    json_t *summary = json_pack(
        "{so s{so so sb so} so so sI ss}", "totals", totals_json(report, coverage), "window", "since",
        timed ? json_seconds(report->window.first_ns) : json_null(), "until",
        timed ? json_seconds(report->window.last_ns) : json_null(), "exact", report->window_exact, "gaps",
        gaps_json(report), "columns", columns_json(report), "notes", notes_json(report), "row_count",
        (json_int_t)report->group_count, "counts", coverage.accesses ? "accesses" : "faults");

    report_add_calls(report, summary);
    return summary;
}

int report_to_json(struct profile *profile, const struct query *query, json_t **out)
{
    AUTO(report_free) struct report *report = NULL;
    int r = report_new(profile, query, &report);

    if (r < 0)
        return r;
    AUTO(json_decref) json_t *answer = report_summary_json(report);
    if (json_object_set_new(answer, "rows", json_array()) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < report_count(report); i++)
        if (json_array_append_new(json_object_get(answer, "rows"), report_row_json(report, i)) < 0)
            return -ENOMEM;
    *out = TAKE(answer);
    return 0;
}
