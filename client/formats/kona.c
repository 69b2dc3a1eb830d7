/* --format kona: the report that Kona's and Eden's analysis scripts read. */
#include "formats/format.h"
#include "model/words.h"
#include "query/frames.h"
#include "query/report.h"
#include "text/csv.h"

#include <errno.h>
#include <inttypes.h>

/* Kona writes a lone address bare, and a backtrace with a bar after every frame. */
static void append_frames(struct profile *profile, uint32_t stack, uint32_t frame, struct buffer *ips,
                          struct buffer *code)
{
    bool is_backtrace = stack != 0;

    do {
        if (is_backtrace)
            frame = profile_stack(profile, stack)->frame;
        const struct frame_row *row = profile_frame(profile, frame);
        const char *source = profile_text(profile, frame_innermost(profile, frame).source);
        const struct place_row *place = profile_place(profile, row->place);
        bool is_file = place->object && profile_object(profile, place->object)->kind == OBJECT_FILE;

        buffer_printf(ips, "0x%" PRIx64 "%s", row->ip || !is_file ? row->ip : place->offset,
                      is_backtrace ? "|" : "");
        buffer_printf(code, "%s<//>", source ?: "??:0");
        stack = profile_stack(profile, stack)->caller;
    } while (stack);
}

static void append_text_cell(struct buffer *line, const struct buffer *text)
{
    line->error = line->error ?: text->error;
    csv_append_text(line, text->data ?: "");
}

static void append_row(struct buffer *line, struct profile *profile, const struct group *group,
                       uint64_t total, bool by_stack, bool with_code)
{
    struct fault_row fault = *group->fault;
    AUTO_BUFFER struct buffer ips = {0};
    AUTO_BUFFER struct buffer code = {0};

    append_frames(profile, by_stack ? fault.stack : 0, fault.frame, &ips, &code);
    append_text_cell(line, &ips);
    buffer_printf(line, ",%s,%" PRIu64 ",%u", kind_word(fault.kind) ?: "", group->sums.count,
                  (unsigned)((unsigned __int128)group->sums.count * 100 / MAX(total, 1)));
    if (with_code) {
        buffer_append(line, ",", 1);
        append_text_cell(line, &code);
    }
    buffer_append(line, "\n", 1);
}

/* Groups by backtrace and kind, or by address and kind if the query groups by ip. */
static int write_kona(const struct export_job *job)
{
    AUTO(query_free) struct query *query = NULL;
    AUTO(report_free) struct report *report = NULL;
    AUTO_BUFFER struct buffer line = {0};
    bool by_stack = !query_has(job->query, QUERY_BY) || query_groups_by(job->query, KEY_STACK) ||
                    !query_groups_by(job->query, KEY_IP);
    int r = query_regroup(job->query, KEYS(by_stack ? KEY_STACK : KEY_IP, KEY_KIND), &query);

    if (r < 0)
        return r;
    query_unset(query, QUERY_SORT);
    query_set_limit(query, query_limit(job->query));
    r = report_new(job->profile, query, &report);
    if (r < 0)
        return r;
    fputs(job->has_binaries ? "ips,kind,count,percent,code\n" : "ips,kind,count,percent\n", job->out);
    for (size_t i = 0; i < report_count(report); i++) {
        buffer_clear(&line);
        append_row(&line, job->profile, report_group(report, i), report_totals(report)->count, by_stack,
                   job->has_binaries);
        if (line.error)
            return line.error;
        fputs(line.data, job->out);
    }
    return 0;
}

OUTPUT_FORMAT(kona, .position = 100, .write_profile = write_kona, .uses_sampler_frames = true);
