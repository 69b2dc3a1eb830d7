/* Fetches the list: each row's totals, and its rates over the last seconds. */
#include "output/cells.h"
#include "output/words.h"
#include "query/values.h"
#include "top/top.h"
#include "views/answer.h"
#include "views/measure.h"

#include <errno.h>

#define FETCHED_ROWS 300
#define FETCHED_STACKS 60
/* A search, or a choice that no filter expresses, looks among this many times more. */
#define WIDER 20
#define PATH_FRAMES 12
#define PATH_NAME_WIDTH 32

static const char *const rate_fields[] = {
    [SORT_COUNT] = "rate", [SORT_TIME] = "time_rate", [SORT_MAJOR] = "major_rate"};

static bool is_on_path(const struct top *top, json_t *row)
{
    AUTO_BUFFER struct buffer chosen = {0}, its = {0};

    for (size_t i = 0; i < top->depth; i++) {
        level_identity(top->path[i].level, top->path[i].row, &chosen);
        level_identity(top->path[i].level, row, &its);
        /* The last character tells folded rows, and a chosen process has both kinds. */
        if (chosen.error || its.error || chosen.size != its.size ||
            memcmp(chosen.data, its.data, its.size - 1) != 0)
            return false;
    }
    return true;
}

/* Percentages are of what was chosen. */
static void keep_path_rows(const struct top *top, json_t *answer)
{
    json_t *rows = json_object_get(answer, "rows"), *kept = json_array(), *row;
    uint64_t total = count_field(json_object_get(answer, "totals"), "faults");
    size_t index;

    json_array_foreach (rows, index, row) {
        if (is_on_path(top, row))
            json_array_append(kept, row);
        else
            total -= count_field(row, "count");
    }
    json_array_foreach (kept, index, row)
        json_object_set_new(row, "percent", json_percent(count_field(row, "count"), total));
    json_object_set_new(
        answer, "row_count",
        json_count(count_field(answer, "row_count") - json_array_size(rows) + json_array_size(kept)));
    json_object_set_new(answer, "rows", kept);
}

static int fetch_ranking(struct top *top, struct question *question, json_t **out)
{
    int r = source_answer(&top->source, question, out);

    if (r >= 0 && top->depth)
        keep_path_rows(top, *out);
    return r;
}

static void set_rates(json_t *row, json_t *recent, double seconds)
{
    for (enum query_sort sort = 0; sort < ARRAY_SIZE(rate_fields); sort++) {
        if (has_field(row, measure_field(sort)))
            json_object_set_new(row, rate_fields[sort],
                                json_real(number_field(recent, measure_field(sort)) / seconds));
        if (json_is_estimate(recent, measure_field(sort)))
            json_array_append_new(json_object_get(row, "estimated"), json_string(rate_fields[sort]));
    }
}

/* Its totals are not known: it is not among the rows that were fetched by total. */
static json_t *without_totals(json_t *row)
{
    const char *name;
    json_t *value;
    void *next;

    json_object_foreach_safe(row, next, name, value) if (cell_style_of(name).leads &&
                                                         !ends_with(name, "rate")) json_object_del(row, name);
    return row;
}

/* What is faulting now comes first, in its order; then the rest in theirs. */
static void merge_recent(const struct top *top, json_t *answer, json_t *recent)
{
    AUTO(json_decref) json_t *unplaced = json_object();
    AUTO_BUFFER struct buffer identity = {0};
    json_t *rows = json_array(), *row, *whole;
    double seconds = top_recent_seconds(top);
    const char *key;
    size_t index;

    json_array_foreach (json_object_get(answer, "rows"), index, row) {
        level_identity(top->level, row, &identity);
        set_rates(row, NULL, 1);
        /* Two hosts' rows may look alike. */
        if (json_object_get(unplaced, identity.data))
            buffer_printf(&identity, " %zu", index);
        json_object_set_nocheck(unplaced, identity.data, row);
    }
    json_array_foreach (json_object_get(recent, "rows"), index, row) {
        level_identity(top->level, row, &identity);
        whole = json_object_get(unplaced, identity.data);
        set_rates(whole ?: row, row, seconds);
        if (!count_field(row, measure_field(top->sort)))
            continue;
        json_array_append(rows, whole ?: without_totals(row));
        json_object_del(unplaced, identity.data);
    }
    json_object_foreach (unplaced, key, row)
        json_array_append(rows, row);
    json_object_set_new(answer, "rows", rows);
}

static json_t *function_at(json_t *row, size_t depth)
{
    return json_object_get(json_array_get(json_object_get(row, "stack"), depth), "function");
}

/* How many innermost frames all rows share, leaving each row at least one. */
static size_t shared_depth(json_t *rows)
{
    for (size_t depth = 0; json_array_size(rows) > 1; depth++)
        for (size_t i = 0; i < json_array_size(rows); i++)
            if (!function_at(json_array_get(rows, i), depth + 1) ||
                !json_equal(function_at(json_array_get(rows, i), depth),
                            function_at(json_array_get(rows, 0), depth)))
                return depth;
    return 0;
}

/* Stacks under one caller differ further out, so a row starts where they part. */
static void add_paths(json_t *rows)
{
    size_t index, shared = shared_depth(rows);
    json_t *row;

    json_array_foreach (rows, index, row) {
        AUTO_BUFFER struct buffer path = {0};

        for (size_t depth = shared; function_at(row, depth) && depth < shared + PATH_FRAMES; depth++) {
            AUTO_BUFFER struct buffer name = {0};

            value_append(&name, function_at(row, depth));
            buffer_printf(&path, "%s%s", depth > shared ? " " : "", depth ? "< " : "");
            append_function(&path, name.data ?: "?", PATH_NAME_WIDTH);
        }
        json_object_set_new(row, "path", json_text_or_null(path.data));
    }
}

static void copy_sources(json_t *rows, json_t *from, const char *cause, const char *caller)
{
    AUTO(json_decref) json_t *largest = json_object();
    AUTO_BUFFER struct buffer identity = {0};
    json_t *row, *source;

    for (size_t i = json_array_size(from); i > 0; i--) {
        level_identity(&level_processes, json_array_get(from, i - 1), &identity);
        json_object_set_nocheck(largest, identity.data, json_array_get(from, i - 1));
    }
    for (size_t i = 0; (row = json_array_get(rows, i)); i++) {
        level_identity(&level_processes, row, &identity);
        source = json_object_get(largest, identity.data);
        json_object_set(row, "top_cause", json_object_get(source, cause));
        json_object_set(row, "top_caller", json_object_get(source, caller));
    }
}

/* Gives each process the cause and caller of its largest group of faults; an idle one keeps its last. */
static void add_sources(const struct top *top, json_t *rows, json_t *sources)
{
    copy_sources(rows, json_object_get(top->answer, "rows"), "top_cause", "top_caller");
    copy_sources(rows, sources, "cause", "caller");
}

static int fetch_list(struct top *top, struct list_request *request, json_t **out)
{
    AUTO(json_decref) json_t *answer = NULL, *recent = NULL, *sources = NULL;
    int r = fetch_ranking(top, &request->whole, &answer);

    top->pulse.approximate = false;
    if (r >= 0 && request->recent.query)
        r = fetch_ranking(top, &request->recent, &recent);
    if (r >= 0 && request->sources.query)
        r = source_answer(&top->source, &request->sources, &sources);
    if (r < 0)
        return r;
    if (recent) {
        top->pulse.approximate = json_is_false(json_object_get(json_object_get(recent, "window"), "exact"));
        merge_recent(top, answer, recent);
    }
    if (sources)
        add_sources(top, json_object_get(answer, "rows"), json_object_get(sources, "rows"));
    if (top->level->has_stacks)
        add_paths(json_object_get(answer, "rows"));
    *out = TAKE(answer);
    return 0;
}

static void set_columns(const struct top *top, json_t *answer)
{
    json_t *columns;

    answer_set_columns(answer, top->level->columns);
    columns = json_object_get(answer, "columns");
    if (top->level->view || !top_has_present(top))
        return;
    json_array_insert_new(columns, 0, json_string(rate_fields[SORT_COUNT]));
    if (top->sort != SORT_COUNT)
        json_array_insert_new(columns, 0, json_string(rate_fields[top->sort]));
}

static int ask_sources(struct top *top, struct question *question)
{
    int r = top_query(top, false, "pid,caller,cause", &question->query)
                ?: query_set_limit(question->query, FETCHED_ROWS);

    if (r >= 0 && top_has_present(top) && top->answer)
        top_set_since(question->query, top_recent_start(top));
    return r ?: source_ask(&top->source, question);
}

int rows_ask(struct top *top, struct list_request *request)
{
    const struct level *level = top->level;
    size_t limit = (level->has_stacks ? FETCHED_STACKS : FETCHED_ROWS) * (top->search[0] ? WIDER : 1);
    int r = top_query(top, false, level->by ?: "pid", &request->whole.query);

    r = r ?: query_set_limit(request->whole.query, MAX(limit, top->row_limit));
    if (r < 0 || level->view)
        return r;
    if (top_has_present(top)) {
        r = query_copy(request->whole.query, &request->recent.query);
        if (r < 0)
            return r;
        top_set_since(request->recent.query, top_recent_start(top));
        r = source_ask(&top->source, &request->recent);
    }
    r = r ?: source_ask(&top->source, &request->whole);
    return r ?: level == &level_processes ? ask_sources(top, &request->sources) : 0;
}

int rows_refresh(struct top *top, struct list_request *request)
{
    json_t *answer = NULL;
    int r = top->level->view ? source_view(&top->source, request->whole.query, top->level->view, &answer)
                             : fetch_list(top, request, &answer);

    if (r == -ENODATA)
        answer = json_pack("{s[] ss}", "rows", "empty", "These faults were not timed, which this tab needs.");
    else if (r < 0)
        return r;
    set_columns(top, answer);
    json_decref(top->answer);
    top->answer = answer;
    return 0;
}
