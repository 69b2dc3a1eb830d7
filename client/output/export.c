#include "output/export.h"

#include "output/destination.h"
#include "output/render.h"
#include "query/options.h"
#include "query/report.h"
#include "views/measure.h"

#include <errno.h>

int call_weight(struct call *call, enum query_sort *out)
{
    const char *word = call_option(call, "weight");
    int weight = word ? query_sort_find(word) : (int)query_sort(call->query);

    if (weight < 0)
        return call_misuse(call, "--weight does not take '%s'; give one of count, time, major", word);
    *out = weight;
    return 0;
}

/* Rows are made one at a time: a hundred thousand stacks would take gigabytes. */
static int write_rows(struct call *call, struct profile *profile, const struct answer *extra)
{
    AUTO(report_free) struct report *report = NULL;
    AUTO(answer_free) struct answer *head = NULL;
    AUTO(renderer_free) struct renderer *renderer = NULL;
    int r = report_new(profile, call->query, &report) ?: report_head(report, &head);

    if (r < 0)
        return r;
    answer_add_extra(head, extra);
    r = renderer_open(call, head, &renderer);
    for (size_t i = 0; r >= 0 && i < report_count(report); i++)
        r = renderer_add_row(renderer, report_row(report, i));
    return r < 0 ? r : renderer_finish(renderer);
}

static int write_flame(const struct output_format *format, const struct export_job *job)
{
    AUTO(flame_free) struct flame *flame = NULL;
    int r = flame_new(false, &flame);

    r = r ?: flame_add(flame, job->profile, job->query, 0, &job->weight, 1) ?: flame_finish(flame);
    return r ?: format->write_flame(job, flame, 1);
}

static int check_measures(struct call *call, const struct export_job *job)
{
    const struct row *totals = job->summary->totals;

    if (!row_integer(totals, FIELD_FAULTS))
        return 0;
    if (job->weight != SORT_COUNT && !row_knows(totals, measure_field(job->weight)))
        return error_set(&call->error, -ENODATA,
                         "these faults were not timed, so only their count can weigh them; record with "
                         "--capture timing or stacks");
    if (call->format->needs_clock && !row_knows(job->summary->window, FIELD_SINCE))
        return error_set(&call->error, -ENODATA, "this recording has no times, which --format %s needs",
                         call->format->name);
    return 0;
}

int export_report(struct call *call, struct profile *profile, const struct answer *extra)
{
    const struct output_format *format = call->format;
    struct export_job job = {
        .profile = profile,
        .query = call->query,
        .has_binaries = call_has(call, "binary") || call_has(call, "sysroot"),
    };
    AUTO_DESTINATION struct destination destination = {0};
    AUTO(answer_free) struct answer *summary = NULL;

    if (format->write_row)
        return write_rows(call, profile, extra);

    int r = call_weight(call, &job.weight) ?: report_summarize(profile, call->query, NULL, &summary);
    if (r < 0)
        return r;
    answer_add_extra(summary, extra);
    job.summary = summary;
    r = check_measures(call, &job) ?: destination_open(call, &destination);
    if (r < 0)
        return r;
    job.out = destination.stream;
    r = format->write_profile ? format->write_profile(&job) : write_flame(format, &job);
    if (r >= 0)
        r = destination_commit(call, &destination);
    if (r >= 0 && !format->shows_notes)
        warn_of_caveats(summary);
    return r;
}
