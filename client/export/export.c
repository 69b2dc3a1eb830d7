/* Chooses the writer for --format. */
#include "export/export.h"

#include "export/kona_report.h"
#include "output/cells.h"
#include "output/destination.h"
#include "output/prose.h"
#include "output/render.h"
#include "views/answer.h"
#include "views/measure.h"
#include "views/pprof.h"

#include <errno.h>

int call_weight(struct call *call, enum query_sort *out)
{
    AUTO(query_free) struct query *query = NULL;
    const char *word = call_option(call, "weight");
    int r = query_copy(call->query, &query);

    if (r < 0)
        return r;
    if (word && query_set(query, "sort", word, NULL) < 0)
        return call_misuse(call, "--weight does not take '%s'; give one of count, time, major", word);
    *out = query_sort(query);
    return 0;
}

/* Rows are made one at a time: a hundred thousand stacks as JSON would take gigabytes. */
static int write_rows(struct call *call, struct profile *profile, json_t *extra)
{
    AUTO(report_free) struct report *report = NULL;
    AUTO(renderer_free) struct renderer *renderer = NULL;
    int r = report_new(profile, call->query, &report);

    if (r < 0)
        return r;

    AUTO(json_decref) json_t *summary = report_summary_json(report);
    answer_add_extra(summary, extra);
    r = summary ? renderer_open(call, summary, &renderer) : -ENOMEM;
    for (size_t i = 0; r >= 0 && i < report_count(report); i++) {
        AUTO(json_decref) json_t *row = report_row_json(report, i);

        r = renderer_row(renderer, row);
    }
    return r < 0 ? r : renderer_finish(renderer, NULL);
}

static int write_flame(const struct export_job *job, enum format format)
{
    AUTO(flame_free) struct flame *flame = NULL;
    int r = flame_new(false, &flame);

    r = r ?: flame_add(flame, job->profile, job->query, 0, &job->weight, 1) ?: flame_finish(flame);
    return r ?: (format == FORMAT_SVG ? svg_write : folded_write)(job, flame, 1);
}

static int write_file(struct call *call, const struct export_job *job)
{
    switch (call->format) {
    case FORMAT_PPROF:
        return pprof_write(&(struct pprof_job){job->profile, job->query, job->weight, job->summary, false},
                           job->out);
    case FORMAT_HTML:
        return html_write(job);
    case FORMAT_CHROME:
        return chrome_write(job);
    case FORMAT_KONA:
        return kona_report_write(job->out, job->profile, job->query,
                                 call_has(call, "binary") || call_has(call, "sysroot"), &call->error);
    default:
        return write_flame(job, call->format);
    }
}

static int check_measures(struct call *call, const struct export_job *job)
{
    json_t *totals = json_object_get(job->summary, "totals");

    if (!count_field(totals, "faults"))
        return 0;
    if (job->weight != SORT_COUNT && !has_field(totals, measure_field(job->weight)))
        return error_set(&call->error, -ENODATA,
                         "these faults were not timed, so only their count can weigh them; record with "
                         "--capture timing or stacks");
    if (call->format == FORMAT_CHROME && !has_field(json_object_get(job->summary, "window"), "since"))
        return error_set(&call->error, -ENODATA, "this recording has no times, which --format chrome needs");
    return 0;
}

int export_report(struct call *call, struct profile *profile, json_t *extra)
{
    struct export_job job = {.profile = profile, .query = call->query};
    AUTO_DESTINATION struct destination destination = {0};
    AUTO(json_decref) json_t *summary = NULL;

    if (FORMAT_BIT(call->format) & ROW_FORMATS)
        return write_rows(call, profile, extra);

    int r = call_weight(call, &job.weight) ?: answer_new(profile, call->query, "", &summary);
    if (r < 0)
        return r;
    answer_add_extra(summary, extra);
    job.summary = summary;
    r = check_measures(call, &job) ?: destination_open(call, &destination);
    if (r < 0)
        return r;
    job.out = destination.stream;
    if (call->format == FORMAT_PPROF && isatty(fileno(job.out)))
        return call_misuse(call, "pprof is a binary format; name a file with -o");
    r = write_file(call, &job);
    if (r >= 0)
        r = destination_commit(call, &destination);
    if (r >= 0)
        prose_warn(summary);
    return r;
}
