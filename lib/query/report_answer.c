/* Turns a report's groups and totals into an answer. */
#include "jit_hints.h"
#include "report_private.h"
#include "runtime_notes.h"

#include "base/clock.h"
#include "base/human.h"
#include "query/filter.h"
#include "query/growth.h"
#include "query/profile_fields.h"

#include <errno.h>
#include <inttypes.h>

#define LATENCY_CLASSES 64
#define MOST_HINTED_ROWS 100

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

static void set_measures(struct row *row, const struct sums *sums, bool none_is_zero)
{
    bool zero = none_is_zero && sums->count == 0;

    row_set_count_if(row, FIELD_MAJOR, sums->with_severity || zero, sums->major);
    row_set_count_if(row, FIELD_TIME_NS, sums->timed || zero, sums_time_ns(sums));
    row_set_count_if(row, FIELD_BYTES, sums->with_cause || zero, sums_bytes(sums));
    row_set_count_if(row, FIELD_HUGE_PAGES, sums->with_cause || zero, sums->huge);
}

/* Each percentile is the mean of the class that holds it. */
static void set_percentiles(const struct report *report, uint32_t place, struct row *row)
{
    static const struct {
        enum field_id field;
        unsigned percent;
    } wanted[] = {{FIELD_P50_NS, 50}, {FIELD_P90_NS, 90}, {FIELD_P99_NS, 99}};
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
        row_set_count_if(row, wanted[i].field, bin_count,
                         bin_count ? bins[bin]->time_ns / MAX(bins[bin]->count, 1) : 0);
    }
}

static struct row *key_row(struct report *report, uint32_t place)
{
    const enum query_key *keys = NULL;
    size_t key_count = query_keys(report->query, &keys);
    struct row *row = row_new();

    for (size_t i = 0; i < key_count; i++)
        keys_set_fields(report->keys, keys[i],
                        report->shown[place].fault ?: profile_fault(report->profile, 0), row);
    return row;
}

static struct row *group_row(struct report *report, uint32_t place)
{
    const struct group *group = &report->shown[place];
    struct row *row = key_row(report, place);

    row_set_count(row, FIELD_COUNT, group->sums.count);
    row_set_percent(row, FIELD_PERCENT, group->sums.count, report->totals.count);
    set_measures(row, &group->sums, false);
    set_percentiles(report, place, row);
    sums_set_estimated(&group->sums, row);
    row_mark_estimate(row, FIELD_PERCENT, report->totals.count_is_estimate);
    row_set_flag(row, FIELD_OTHER, group->other);
    return row;
}

struct row *report_row(struct report *report, size_t index)
{
    return group_row(report, index + 1);
}

struct row *report_key_row(struct report *report, size_t index)
{
    return key_row(report, index + 1);
}

static void set_totals(const struct report *report, struct coverage coverage, struct row *totals)
{
    row_set_count(totals, FIELD_FAULTS, report->totals.count);
    row_set_count(totals, FIELD_LOST, report->lost);
    row_set_count_if(totals, FIELD_UNTRACED, coverage.timing, report->untraced);
    set_measures(totals, &report->totals, coverage.timing);
    row_set_count(totals, FIELD_SAMPLED, report->totals.sampled);
    sums_set_estimated(&report->totals, totals);
}

static void add_jit_hints(const struct report *report, struct answer *answer)
{
    unsigned hints = 0;

    for (size_t place = 1; place <= MIN(report->shown_count, MOST_HINTED_ROWS); place++)
        if (report->shown[place].fault)
            hints |= jit_hints_for(report->profile, report->shown[place].fault);
    answer_add_jit_hints(answer, hints);
}

static void add_runtime_note(const struct report *report, struct answer *answer)
{
    const struct object_row *object = NULL;

    for (size_t place = 1; !object && place <= MIN(report->shown_count, MOST_HINTED_ROWS); place++)
        if (report->shown[place].fault)
            object = unsupported_runtime_in(report->profile, report->shown[place].fault);
    if (object)
        answer_add_runtime_note(answer, report->profile, object);
}

static void add_notes(const struct report *report, struct answer *answer)
{
    answer_add_profile_notes(answer, report->profile);
    if (report->totals.sampled)
        answer_add_note(answer, "the stack, cause or time of %s faults is estimated from samples (--budget)",
                        human_count(report->totals.sampled).text);
    else if (report->totals.timed && report->totals.timed != report->totals.count)
        answer_add_note(answer, "%s faults were not timed, so times and bytes are scaled up from the others",
                        human_count(report->totals.count - report->totals.timed).text);
    if (report->totals.time_left.count && !report->totals.time_left.typical_count)
        answer_add_note(answer, "%s faults have no timed sample, so their time is left out",
                        human_count(report->totals.time_left.count).text);
    if (report->sampled_out)
        answer_add_note(answer, SAMPLED_OUT_NOTE, report->sampled_out);
    if (report->unjudged)
        answer_add_note(answer, UNJUDGED_NOTE, report->unjudged);
    if (report->bucket_ns)
        answer_add_note(answer,
                        "times are approximate: some faults are kept in buckets of %" PRId64
                        " s, which count "
                        "whole where they begin; set --interval to a multiple of that",
                        report->bucket_ns / SECOND);
    else if (!report->window_exact)
        answer_add_note(answer,
                        "times are approximate: some faults were counted in buckets that reach across "
                        "the times asked for");
}

/* The parts of the window in which nothing was recorded. */
static void set_gaps(const struct report *report, struct row *window)
{
    AUTO(filter_free) struct filter *filter = NULL;
    struct row_list gaps = {.error = filter_new(report->profile, report->query, &filter)};

    for (uint32_t id = 1; !gaps.error && id <= profile_count(report->profile, TABLE_LOSSES); id++) {
        const struct loss_row *loss = profile_loss(report->profile, id);

        if (loss->kind != LOSS_TIME || !filter_loss(filter, loss))
            continue;

        struct row *gap = row_new();
        row_set_time(gap, FIELD_SINCE, loss->span.first_ns);
        row_set_time(gap, FIELD_UNTIL, loss->span.last_ns);
        row_list_add(&gaps, gap);
    }
    row_set_list(window, FIELD_GAPS, &gaps);
}

/* A report that lists or names processes also says which of them grow. */
static void add_growing(const struct report *report, struct answer *answer)
{
    const enum query_key *keys = NULL;

    if (query_has(report->query, QUERY_PID) || (query_keys(report->query, &keys) == 1 && keys[0] == KEY_PID))
        answer->error = answer->error ?: totals_set_growing(answer->totals, report->profile, report->query);
}

int report_head(struct report *report, struct answer **out)
{
    AUTO(answer_free) struct answer *answer = NULL;
    struct coverage coverage = coverage_of(report->profile);
    bool timed = coverage.clock && report->totals.count;

    if (answer_new(NULL, &answer) < 0)
        return -ENOMEM;
    answer_set_columns_like(answer, group_row(report, 0));
    answer->row_count = report->group_count;
    set_totals(report, coverage, answer->totals);
    row_set_time_if(answer->window, FIELD_SINCE, timed, report->window.first_ns);
    row_set_time_if(answer->window, FIELD_UNTIL, timed, report->window.last_ns);
    row_set_flag(answer->window, FIELD_EXACT, report->window_exact);
    if (report->bucket_ns)
        row_set_integer(answer->window, FIELD_BUCKET_SECONDS, report->bucket_ns / SECOND);
    set_gaps(report, answer->window);
    row_set_text(answer->about, FIELD_COUNTS, coverage.accesses ? "accesses" : "faults");
    add_notes(report, answer);
    add_jit_hints(report, answer);
    add_runtime_note(report, answer);
    report_add_calls(report, answer);
    add_growing(report, answer);
    return answer_finish(&answer, out);
}

int report_answer(struct profile *profile, const struct query *query, struct answer **out)
{
    AUTO(report_free) struct report *report = NULL;
    AUTO(answer_free) struct answer *answer = NULL;
    int r = report_new(profile, query, &report) ?: report_head(report, &answer);

    for (size_t i = 0; r >= 0 && i < report_count(report); i++)
        r = answer_add_row(answer, report_row(report, i));
    return r < 0 ? r : answer_finish(&answer, out);
}

int report_summarize(struct profile *profile, const struct query *query, const enum field_id *columns,
                     struct answer **out)
{
    AUTO(query_free) struct query *coarse = NULL;
    AUTO(report_free) struct report *report = NULL;
    AUTO(answer_free) struct answer *answer = NULL;
    int r = query_regroup(query, KEYS(KEY_MODE), &coarse) ?: report_new(profile, coarse, &report) ?: report_head(report, &answer);

    if (r != 0)
        return r;
    answer_set_columns(answer, columns);
    answer->row_count = 0;
    return answer_finish(&answer, out);
}
