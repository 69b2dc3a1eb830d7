/* --format html: the files of page/ and the profile's data, as one file. */
#include "base/table.h"
#include "explain/explain.h"
#include "formats/format.h"
#include "model/words.h"
#include "text/cells.h"
#include "text/json_text.h"
#include "views/charts.h"
#include "views/measure.h"
#include "views/memory.h"

#include <inttypes.h>
#include <math.h>

#define TIME_STEPS 120
#define TABLE_ROWS 500

#define INCLUDE(file) ".incbin \"" PAGE_FOLDER file "\"\n"
#define EMBED(name, includes) \
    __asm__(".pushsection .rodata\n" #name ":\n" includes ".byte 0\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden")))

EMBED(page_markup, INCLUDE("report.html"));
EMBED(page_style, INCLUDE("report.css"));
EMBED(page_script, INCLUDE("common.js") INCLUDE("summary.js") INCLUDE("flame.js") INCLUDE("charts.js")
                       INCLUDE("tables.js"));

/*
 * Five numbers for each node, depth first: depth, name, traits, own count and own time. The traits are its
 * layer, plus 4 if its count is an estimate and 8 if its time is.
 */
static int append_flame(const struct export_job *job, struct buffer *out)
{
    AUTO(flame_free) struct flame *flame = NULL;
    AUTO(json_decref) json_t *names = json_pack("[s]", "");
    AUTO(query_free) struct query *unlimited = NULL;
    int r = flame_new(false, &flame) ?: query_regroup(job->query, KEYS(KEY_STACK), &unlimited);

    r = r ?: flame_add(flame, job->profile, unlimited, 0, (enum query_sort[]){SORT_COUNT, SORT_TIME}, 2) ?: flame_finish(flame);
    if (r < 0)
        return r;
    for (text_id name = 1; name <= flame_name_count(flame); name++)
        json_array_append_new(names, json_string_nocheck(flame_name(flame, name)));
    buffer_printf(out, "{\"names\":");
    json_text_append(out, names);
    buffer_printf(out, ",\"nodes\":[");
    for (size_t i = 0; i < flame_count(flame); i++) {
        const struct flame_node *node = flame_node(flame, i);
        unsigned traits = node->layer | node->is_estimate[0] << 2 | node->is_estimate[1] << 3;

        buffer_printf(out, "%s%u,%u,%u,%" PRIu64 ",%" PRIu64, i ? "," : "", node->depth, node->name, traits,
                      node->self[0], node->self[1]);
    }
    buffer_printf(out, "]}");
    return 0;
}

/* Its "cells" are [step, band, faults], for those that have any. */
static json_t *heat_map_to_json(const struct heat_map *map, uint32_t steps)
{
    json_t *json = row_to_json(NULL, map->about), *cells = json_array();

    for (int i = 0; i < (int)steps * HEAT_MAP_BANDS; i++)
        if (map->faults[i] > 0)
            json_array_append_new(cells, json_pack("[iif]", i / HEAT_MAP_BANDS, i % HEAT_MAP_BANDS,
                                                   ceil(map->faults[i] * 100) / 100));
    json_object_set_new(json, "cells", cells);
    return json;
}

static int add_charts(const struct export_job *job, json_t *data)
{
    AUTO(table_free) struct table *cells = NULL;
    AUTO_ROW_LIST struct row_list latencies = {0};
    __attribute__((cleanup(heat_maps_release))) struct heat_maps maps = {0};
    struct time_axis axis;
    int r = timeline_new(job->profile, job->query, TIME_STEPS, false, &axis, &cells);

    r = r ?: latency_rows(job->profile, job->query, &latencies) ?: heat_maps_fill(job->profile, job->query, axis, &maps);
    if (r < 0)
        return r;

    json_t *heat_maps = json_array();
    for (size_t i = 0; i < maps.count; i++)
        json_array_append_new(heat_maps, heat_map_to_json(&maps.maps[i], axis.steps));

    json_t *timeline = json_array();
    TABLE_FOREACH (cells, id) {
        const struct timeline_cell *cell = table_row(cells, id);

        for (unsigned cause = 0; cause < CAUSE_SLOTS; cause++)
            if (cell->count[cause] > 0)
                json_array_append_new(
                    timeline, json_pack("[isff]", (int)cell->step, cause_word(cause) ?: "not recorded",
                                        ceil(cell->count[cause] * 100) / 100, round(cell->time_ns[cause])));
    }
    return json_object_update_new(
               data, json_pack("{s{so sI si} so so so si}", "axis", "start", json_seconds(axis.start_ns),
                               "step_ns", (json_int_t)axis.step_ns, "steps", (int)axis.steps, "timeline",
                               timeline, "latencies", rows_to_json(NULL, &latencies), "heat_maps", heat_maps,
                               "bands", HEAT_MAP_BANDS)) < 0
               ? -ENOMEM
               : 0;
}

/* A view that the profile cannot give is left out. */
static int add_view(const struct export_job *job, json_t *data, const char *name, const enum query_key *by,
                    int (*view)(struct profile *, const struct query *, struct answer **))
{
    AUTO(query_free) struct query *query = NULL;
    AUTO(answer_free) struct answer *answer = NULL;
    int r = query_regroup(job->query, by, &query);

    if (r < 0)
        return r;
    query_set_limit(query, query_limit(job->query) ?: TABLE_ROWS);
    r = view(job->profile, query, &answer);
    if (r < 0)
        return r == -ENODATA ? 0 : r;
    return json_object_set_new(data, name, answer_to_json(answer)) < 0 ? -ENOMEM : 0;
}

static json_t *summary_to_json(const struct export_job *job)
{
    AUTO_STRING_LIST struct string_list caveats = {0};

    if (answer_caveats(job->summary, &caveats) < 0)
        return NULL;
    return json_pack("{so so ss ss}", "summary", answer_to_json(job->summary), "caveats",
                     strings_to_json(&caveats), "weight", field_name(measure_field(job->weight)), "version",
                     FAULTD_VERSION);
}

static int append_data(const struct export_job *job, struct buffer *out)
{
    static const enum query_key by_site[] = {KEY_COMM,   KEY_FUNCTION, KEY_SOURCE,
                                             KEY_CALLER, KEY_CAUSE,    KEY_COUNT};
    AUTO(json_decref) json_t *data = summary_to_json(job);
    int r = add_view(job, data, "programs", KEYS(KEY_HOST, KEY_COMM), report_answer)
                ?: add_view(job, data, "sites", by_site, report_answer)
                ?: add_view(job, data, "mappings", KEYS(KEY_PID), maps_answer)
                ?: add_view(job, data, "findings", KEYS(KEY_PID), explain_answer) ?: add_charts(job, data);

    buffer_printf(out, "[");
    json_text_append(out, data);
    buffer_printf(out, ",");
    r = r ?: append_flame(job, out);
    buffer_printf(out, "]");
    return r ?: out->error;
}

/* Without a "<", no name can end the script element that holds it. */
static void write_script_safe(FILE *out, const char *json)
{
    for (size_t length; *json; json += length + (json[length] != '\0')) {
        length = strcspn(json, "<");
        fwrite(json, 1, length, out);
        if (json[length])
            fputs("\\u003c", out);
    }
}

/* Writes the markup up to the mark, and returns what follows it. */
static const char *write_until(FILE *out, const char *markup, const char *mark)
{
    const char *found = strstr(markup, mark);

    fwrite(markup, 1, found - markup, out);
    return found + strlen(mark);
}

static int write_html(const struct export_job *job)
{
    AUTO_BUFFER struct buffer data = {0};
    const char *rest = page_markup;
    int r = append_data(job, &data);

    if (r < 0)
        return r;
    rest = write_until(job->out, rest, "/* style */");
    fputs(page_style, job->out);
    rest = write_until(job->out, rest, "/* data */");
    write_script_safe(job->out, data.data);
    rest = write_until(job->out, rest, "/* script */");
    fputs(page_script, job->out);
    fputs(rest, job->out);
    return 0;
}

OUTPUT_FORMAT(html, .position = 80, .write_profile = write_html, .uses_pages = true, .uses_timeline = true);
