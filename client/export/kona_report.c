#include "export/kona_report.h"

#include "model/words.h"
#include "output/csv.h"
#include "query/frames.h"
#include "query/report.h"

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
    AUTO(json_decref) json_t *cell = json_string(text->data ?: "");

    line->error = line->error ?: text->error;
    csv_append_cell(line, cell);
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

int kona_report_write(FILE *out, struct profile *profile, const struct query *query, bool with_code,
                      struct error *error)
{
    AUTO(query_free) struct query *own = NULL;
    AUTO(report_free) struct report *report = NULL;
    AUTO_BUFFER struct buffer line = {0};
    bool by_stack =
        !query_has(query, "by") || query_groups_by(query, KEY_STACK) || !query_groups_by(query, KEY_IP);
    int r = query_copy(query, &own);

    if (r < 0)
        return r;
    query_unset(own, "per");
    query_unset(own, "sort");
    r = query_set(own, "by", by_stack ? "stack,kind" : "ip,kind", error);
    if (r >= 0)
        r = report_new(profile, own, &report);
    if (r < 0)
        return r;

    AUTO(json_decref) json_t *summary = report_summary_json(report);
    json_int_t total = json_integer_value(json_object_get(json_object_get(summary, "totals"), "faults"));
    fputs(with_code ? "ips,kind,count,percent,code\n" : "ips,kind,count,percent\n", out);
    for (size_t i = 0; i < report_count(report); i++) {
        buffer_clear(&line);
        append_row(&line, profile, report_group(report, i), (uint64_t)total, by_stack, with_code);
        if (line.error)
            return line.error;
        fputs(line.data, out);
    }
    return 0;
}
