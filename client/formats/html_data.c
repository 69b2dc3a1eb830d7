/* Writes a breakdown, and the answers that go with it, as JSON. What can be large is written as bare numbers.
 */
#include "formats/html_data.h"

#include "base/table.h"
#include "explain/explain.h"
#include "query/filter.h"
#include "query/options.h"
#include "query/resident.h"
#include "text/json_text.h"
#include "views/breakdown.h"
#include "views/measure.h"

#include <inttypes.h>
#include <math.h>

#define TABLE_ROWS 500

static void append_member(struct buffer *out, const char *name, json_t *value)
{
    buffer_printf(out, ",\"%s\":", name);
    json_text_append_new(out, value);
}

/* Four numbers for each node, depth first: its depth, name, layer and id. */
static void append_flame(struct buffer *out, const struct flame *flame)
{
    json_t *names = json_pack("[s]", "");

    for (text_id name = 1; name <= flame_name_count(flame); name++)
        json_array_append_new(names, json_string_nocheck(flame_name(flame, name)));
    append_member(out, "node_names", names);
    buffer_printf(out, ",\"nodes\":[");
    for (size_t i = 0; i < flame_count(flame); i++) {
        const struct flame_node *node = flame_node(flame, i);

        buffer_printf(out, "%s%u,%u,%u,%u", i ? "," : "", node->depth, node->name, node->layer,
                      flame_node_id(flame, i));
    }
    buffer_printf(out, "]");
}

/* In the order of CELL_FIELDS in page/sums.js. */
static void append_cells(struct buffer *out, const struct table *cells)
{
    buffer_printf(out, ",\"cells\":[");
    TABLE_FOREACH (cells, id) {
        const struct breakdown_cell *cell = table_row(cells, id);

        buffer_printf(out, "%s%u,%u,%u,%u,%u,%u,%u,%u,%u,%" PRIu64 ",%" PRIu64 ",%" PRIu64, id > 1 ? "," : "",
                      cell->process, cell->site, cell->mapping, cell->node, cell->first_step, cell->last_step,
                      cell->latency, cell->scope, cell->traits, cell->count, cell->time_ns, cell->bytes);
    }
    buffer_printf(out, "]");
}

/* The field names, then each row's values. Names repeat, so a text is written as [its number in `texts`]. */
static void append_rows(struct buffer *out, const char *name, const struct row_list *rows,
                        struct profile *texts)
{
    const struct row *first = row_list_at(rows, 0);

    buffer_printf(out, ",\"%s\":[[", name);
    ROW_FOREACH (first, field)
        buffer_printf(out, "%s\"%s\"", field == row_field_at(first, 0) ? "" : ",", field_name(field));
    for (size_t i = 0; i < rows->count; i++) {
        out->error = out->error ?: row_error(rows->items[i]);
        ROW_FOREACH (first, field) {
            struct value value = row_get(rows->items[i], field);

            buffer_printf(out, field == row_field_at(first, 0) ? "],[" : ",");
            if (type_is_text(value.type))
                buffer_printf(out, "[%u]", profile_string(texts, value.text));
            else
                json_text_append_new(out, field_to_json(rows->items[i], field));
        }
    }
    buffer_printf(out, "]]");
}

static int append_tables(struct buffer *out, const struct breakdown *breakdown)
{
    AUTO(profile_free) struct profile *texts = NULL;

    if (profile_new(&texts) < 0)
        return -ENOMEM;
    append_rows(out, "processes", &breakdown->processes, texts);
    append_rows(out, "sites", &breakdown->sites, texts);
    append_rows(out, "mappings", &breakdown->mappings, texts);

    json_t *list = json_pack("[s]", "");
    for (text_id text = 1; text <= profile_string_count(texts); text++)
        json_array_append_new(list, json_string_nocheck(profile_text(texts, text)));
    append_member(out, "texts", list);
    return profile_error(texts);
}

/* Its "cells" are [step, band, faults], for those that have any. */
static json_t *heat_map_to_json(const struct heat_map *map, uint32_t row, uint32_t steps)
{
    json_t *cells = map->faults ? json_array() : json_null();

    for (int i = 0; map->faults && i < (int)steps * HEAT_MAP_BANDS; i++)
        if (map->faults[i] > 0)
            json_array_append_new(cells, json_pack("[iif]", i / HEAT_MAP_BANDS, i % HEAT_MAP_BANDS,
                                                   ceil(map->faults[i] * 100) / 100));
    return json_pack("{si so so so}", "mapping", (int)row, "low", json_hex(map->low), "band_bytes",
                     json_count(map->band_bytes), "cells", cells);
}

static void append_charts(struct buffer *out, const struct breakdown *breakdown)
{
    const struct time_axis *axis = &breakdown->axis;
    json_t *maps = json_array();

    for (size_t i = 0; i < breakdown->heat_maps.count; i++)
        json_array_append_new(
            maps, heat_map_to_json(&breakdown->heat_maps.maps[i], breakdown->heat_map_rows[i], axis->steps));
    append_member(out, "heat_maps", maps);
    append_member(out, "unlisted", json_count(breakdown->heat_maps.unlisted));
    /* A script's numbers cannot hold a Unix time in nanoseconds. */
    buffer_printf(out, ",\"axis\":{\"start_ns\":\"%" PRId64 "\",\"step_ns\":%" PRId64 ",\"steps\":%u}",
                  axis->start_ns, axis->step_ns, axis->steps);
}

/* [since, until, faults] for each loss within the query's window. */
static int append_losses(struct buffer *out, const struct export_job *job)
{
    AUTO(filter_free) struct filter *filter = NULL;

    if (filter_new(job->profile, job->query, &filter) < 0)
        return -ENOMEM;

    json_t *losses = json_array();
    PROFILE_FOREACH (job->profile, TABLE_LOSSES, id) {
        const struct loss_row *loss = profile_loss(job->profile, id);

        if (loss->kind == LOSS_FAULTS && filter_loss(filter, loss))
            json_array_append_new(losses,
                                  json_pack("[ooo]", json_seconds(loss->span.first_ns),
                                            json_seconds(loss->span.last_ns), json_count(loss->count)));
    }
    append_member(out, "losses", losses);
    return 0;
}

/* [option, value] for each filter that the report was made with. */
static int append_filters(struct buffer *out, const struct query *query)
{
    json_t *filters = json_array();
    int r = 0;

    for (enum query_option option = 0; r >= 0 && option < QUERY_BY; option++) {
        AUTO_STRING_LIST struct string_list values = {0};

        r = query_option_values(query, option, &values);
        for (size_t i = 0; i < values.count; i++)
            json_array_append_new(
                filters, json_pack("[ss?]", query_option_name(option),
                                   query_option_describe(option)->placeholder ? values.items[i] : NULL));
    }
    append_member(out, "filters", filters);
    return r;
}

/* An answer that the page shows as it is. One that the profile cannot give is left out. */
static int append_answer(struct buffer *out, const struct export_job *job, const char *name,
                         const enum query_key *by,
                         int (*view)(struct profile *, const struct query *, struct answer **))
{
    AUTO(query_free) struct query *query = NULL;
    AUTO(answer_free) struct answer *answer = NULL;
    int r = query_regroup(job->query, by, &query);

    if (r < 0)
        return r;
    query_set_limit(query, query_limit(job->query) ?: TABLE_ROWS);
    r = view(job->profile, query, &answer);
    if (r == 0)
        append_member(out, name, answer_to_json(answer));
    return r == -ENODATA ? 0 : r;
}

int html_append_data(const struct export_job *job, struct buffer *out)
{
    __attribute__((cleanup(breakdown_release))) struct breakdown breakdown = {0};
    AUTO_STRING_LIST struct string_list caveats = {0};
    int r = breakdown_fill(job->profile, job->query, &breakdown) ?: answer_caveats(job->summary, &caveats);

    if (r != 0)
        return r;
    buffer_printf(out, "{\"version\":\"%s\",\"weight\":\"%s\",\"table_rows\":%zu", FAULTD_VERSION,
                  field_name(measure_field(job->weight)), query_limit(job->query) ?: TABLE_ROWS);
    append_member(out, "summary", answer_to_json(job->summary));
    append_member(out, "caveats", strings_to_json(&caveats));
    append_cells(out, breakdown.cells);
    append_flame(out, breakdown.flame);
    append_charts(out, &breakdown);
    r = append_tables(out, &breakdown) ?: append_losses(out, job) ?: append_filters(out, job->query);
    r = r ?: append_answer(out, job, "findings", KEYS(KEY_PID), explain_answer);
    r = r ?: append_answer(out, job, "resident", KEYS(KEY_PID, KEY_CALLER), resident_at_end);
    buffer_printf(out, "}");
    return r ?: out->error;
}
