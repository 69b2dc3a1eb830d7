/* Asks for the list, and puts it together: each row's totals, and its rates over the last seconds. */
#include "base/clock.h"
#include "base/table.h"
#include "base/text.h"
#include "text/words.h"
#include "top/top.h"
#include "views/measure.h"

#include <errno.h>

#define FETCHED_ROWS 300
#define FETCHED_STACKS 60
/* A search, or a choice that no filter expresses, looks among this many times more. */
#define WIDER 20
#define LEAST_RATES 50
#define PATH_FRAMES 12
#define PATH_NAME_WIDTH 32

static const enum field_id rate_fields[] = {
    [SORT_COUNT] = FIELD_RATE, [SORT_TIME] = FIELD_TIME_RATE, [SORT_MAJOR] = FIELD_MAJOR_RATE};

/* Where a row is in its list. */
struct indexed_row {
    uint64_t identity;
    size_t position;
};

/* Of rows that look alike, as two hosts' may, the first is indexed. */
static int index_rows(const struct level *level, const struct row_list *rows, struct table **out)
{
    int r = table_new(sizeof(struct indexed_row), sizeof(uint64_t), UINT32_MAX, out);

    for (size_t i = rows->count; r >= 0 && i > 0; i--) {
        struct indexed_row *entry =
            table_upsert(*out, &(uint64_t){level_identity(level, rows->items[i - 1])});

        if (!entry)
            return -ENOMEM;
        entry->position = i - 1;
    }
    return r;
}

/* The position of the row that stands for the same thing as `row`, or SIZE_MAX. */
static size_t find_alike(const struct table *index, const struct level *level, const struct row *row)
{
    const struct indexed_row *entry = table_lookup(index, &(uint64_t){level_identity(level, row)});

    return entry ? entry->position : SIZE_MAX;
}

static int replace_rows(struct answer *answer, struct row_list *rows)
{
    row_list_release(&answer->rows);
    answer->rows = *rows;
    return rows->error;
}

static bool is_on_path(const struct top *top, const struct row *row)
{
    for (const struct choice *choice = top->path; choice < top->path + top->depth; choice++)
        if (level_subject(choice->level, choice->row) != level_subject(choice->level, row))
            return false;
    return true;
}

/* Percentages are of what was chosen. */
static int keep_path_rows(const struct top *top, struct answer *answer)
{
    uint64_t total = row_integer(answer->totals, FIELD_FAULTS);
    struct row_list kept = {0};

    for (size_t i = 0; i < answer->rows.count; i++) {
        struct row *row = answer->rows.items[i];

        if (is_on_path(top, row))
            row_list_add(&kept, row_ref(row));
        else
            total -= row_integer(row, FIELD_COUNT);
    }
    for (size_t i = 0; i < kept.count; i++)
        row_set_percent(kept.items[i], FIELD_PERCENT, row_integer(kept.items[i], FIELD_COUNT), total);
    answer->row_count -= answer->rows.count - kept.count;
    return replace_rows(answer, &kept);
}

/* Gives `row` a rate for each measure that `known` has. */
static void set_rates(struct row *row, const struct row *known, const struct row *recent, double seconds)
{
    for (enum query_sort sort = 0; sort < ARRAY_SIZE(rate_fields); sort++) {
        double rate = row_number(recent, measure_field(sort)) / seconds;

        row_set_unknown(row, rate_fields[sort]);
        if (!row_knows(known, measure_field(sort)))
            continue;
        if (sort == SORT_TIME)
            row_set_count(row, rate_fields[sort], (uint64_t)MIN(MAX(rate, 0), 0x1p62));
        else
            row_set_real(row, rate_fields[sort], rate);
        row_mark_estimate(row, rate_fields[sort], row_is_estimate(recent, measure_field(sort)));
    }
}

/*
 * For a row that is not among those that were fetched by total. Its totals are not known, unless its process
 * is so new that the last seconds hold all of its faults.
 */
static struct row *row_from_recent(const struct top *top, const struct row *recent)
{
    bool is_whole = row_knows(recent, FIELD_STARTED) &&
                    row_number(recent, FIELD_STARTED) * SECOND >= (double)top_recent_start(top);
    struct row *row = row_new();

    ROW_FOREACH (recent, field)
        if (!field_describe(field)->is_measure || (is_whole && field != FIELD_PERCENT))
            row_set(row, field, row_get(recent, field));
    set_rates(row, recent, recent, top_recent_seconds(top));
    return row;
}

/* What is faulting now comes first, in its order; then the rest in theirs. */
static int merge_recent(const struct top *top, struct answer *whole, const struct answer *recent)
{
    AUTO(table_free) struct table *index = NULL;
    AUTO_FREE bool *is_placed = calloc(whole->rows.count + 1, sizeof(bool));
    struct row_list rows = {0};
    double seconds = top_recent_seconds(top);

    if (!is_placed || index_rows(top->level, &whole->rows, &index) < 0)
        return -ENOMEM;
    /* A row that is not among the recent ones is idle, unless the limit cut them short. */
    for (size_t i = 0; i < whole->rows.count; i++)
        set_rates(whole->rows.items[i], recent->rows.count < recent->row_count ? NULL : whole->rows.items[i],
                  NULL, 1);
    for (size_t i = 0; i < recent->rows.count; i++) {
        const struct row *now = recent->rows.items[i];
        size_t position = find_alike(index, top->level, now);
        struct row *totals = position == SIZE_MAX || is_placed[position] ? NULL : whole->rows.items[position];

        if (totals)
            set_rates(totals, totals, now, seconds);
        if (!row_integer(now, measure_field(top->sort)))
            continue;
        row_list_add(&rows, totals ? row_ref(totals) : row_from_recent(top, now));
        if (totals)
            is_placed[position] = true;
    }
    for (size_t i = 0; i < whole->rows.count; i++)
        if (!is_placed[i])
            row_list_add(&rows, row_ref(whole->rows.items[i]));
    return replace_rows(whole, &rows);
}

/* NULL past the stack's end. */
static const char *function_at(const struct row *row, size_t depth)
{
    const struct row *frame = row_list_at(row_items(row, FIELD_STACK), depth);

    return frame ? row_text(frame, FIELD_FUNCTION) ?: "?" : NULL;
}

/* How many innermost frames all rows share, leaving each row at least one. */
static size_t shared_depth(const struct row_list *rows)
{
    for (size_t depth = 0; rows->count > 1; depth++)
        for (size_t i = 0; i < rows->count; i++)
            if (!function_at(rows->items[i], depth + 1) ||
                !streq(function_at(rows->items[i], depth) ?: "", function_at(rows->items[0], depth) ?: ""))
                return depth;
    return 0;
}

/* Stacks under one caller differ further out, so a row starts where they part. */
static void add_paths(const struct row_list *rows)
{
    size_t shared = shared_depth(rows);

    for (size_t i = 0; i < rows->count; i++) {
        AUTO_BUFFER struct buffer path = {0};
        const char *function;

        for (size_t depth = shared;
             depth < shared + PATH_FRAMES && (function = function_at(rows->items[i], depth)); depth++) {
            AUTO_BUFFER struct buffer name = {0};

            text_append_printable(&name, function);
            buffer_printf(&path, "%s%s", depth > shared ? " " : "", depth ? "< " : "");
            append_function(&path, name.data ?: "?", PATH_NAME_WIDTH);
        }
        row_set_text(rows->items[i], FIELD_CALL_PATH, path.data);
    }
}

/* Gives each process in `rows` these two fields of its first row in `from`. */
static int copy_top_causes(const struct row_list *rows, const struct row_list *from, enum field_id cause,
                           enum field_id caller)
{
    AUTO(table_free) struct table *index = NULL;
    int r = index_rows(&level_processes, from, &index);

    for (size_t i = 0; r >= 0 && i < rows->count; i++) {
        const struct row *largest = row_list_at(from, find_alike(index, &level_processes, rows->items[i]));

        if (!largest)
            continue;
        row_set_text(rows->items[i], FIELD_TOP_CAUSE, row_text(largest, cause));
        row_set_text(rows->items[i], FIELD_TOP_CALLER, row_text(largest, caller));
    }
    return r;
}

static int add_rates(struct top *top, struct answer *recent)
{
    struct row_list rows = {0};

    for (size_t i = 0; i < top->by_total.count; i++)
        row_list_add(&rows, row_ref(top->by_total.items[i]));
    top->figures.approximate = !row_flag(recent->window, FIELD_EXACT);
    return replace_rows(top->answer, &rows) ?: keep_path_rows(top, recent) ?: merge_recent(top, top->answer, recent);
}

static void set_columns(const struct top *top, struct answer *answer)
{
    answer_set_columns(answer, top->level->columns);
    if (top->level->view || !top_shows_a_moment(top))
        return;
    answer_add_column(answer, rate_fields[SORT_COUNT]);
    if (top->sort != SORT_COUNT)
        answer_add_column(answer, rate_fields[top->sort]);
}

static int list_query(const struct top *top, struct query **out)
{
    const struct level *level = top->level;
    size_t limit = (level->has_stacks ? FETCHED_STACKS : FETCHED_ROWS) * (top->search[0] ? WIDER : 1);
    int r = top_query(top, false, level->by ?: KEYS(KEY_PID), out);

    if (r >= 0)
        query_set_limit(*out, MAX(limit, top->row_limit));
    return r;
}

/* Rates are asked for most often, so only for the rows that are on the screen or near it. */
static size_t rates_limit(const struct top *top, size_t list_limit)
{
    size_t near = MAX(top->index + top->page + top->page / 2, MAX(top->row_limit, LEAST_RATES));

    return top->search[0] || top->depth || top->paused || top->in_history ? list_limit
                                                                          : MIN(near, list_limit);
}

static int top_causes_query(const struct top *top, struct query **out)
{
    int r = top_query(top, false, KEYS(KEY_PID, KEY_CALLER, KEY_CAUSE), out);
    bool is_recent = top_shows_a_moment(top) && top->answer;

    if (r < 0)
        return r;
    query_set_limit(*out, is_recent ? MIN(2 * rates_limit(top, FETCHED_ROWS), FETCHED_ROWS) : FETCHED_ROWS);
    if (is_recent)
        top_set_since(*out, top_recent_start(top));
    return 0;
}

int rows_prepare(const struct top *top, bool with_totals, struct question *questions)
{
    struct query **rates = &questions[ASK_LIST_RATES].query;

    if (top->level->view)
        return 0;

    int r = with_totals ? list_query(top, &questions[ASK_LIST_TOTALS].query) : 0;
    if (r >= 0 && top->level == &level_processes)
        r = top_causes_query(top, &questions[ASK_TOP_CAUSES].query);
    if (r < 0 || !top_shows_a_moment(top))
        return r;
    r = list_query(top, rates);
    if (r < 0)
        return r;
    top_set_since(*rates, top_recent_start(top));
    query_set_limit(*rates, rates_limit(top, query_limit(*rates)));
    return 0;
}

static int fetch_view(struct top *top, struct answer **out)
{
    AUTO(query_free) struct query *query = NULL;
    int r = list_query(top, &query) ?: source_view(&top->source, query, top->level->view, out);

    top->lacks_timing = r == -ENODATA;
    return top->lacks_timing ? answer_new(NULL, out) : r;
}

static int take_totals(struct top *top, struct answer **totals)
{
    int r = top->level->view ? fetch_view(top, totals) : top->depth ? keep_path_rows(top, *totals) : 0;

    /* An idle process keeps the cause and caller that it had. */
    if (r >= 0 && top->answer && top->level == &level_processes)
        r = copy_top_causes(&(*totals)->rows, &top->answer->rows, FIELD_TOP_CAUSE, FIELD_TOP_CALLER);
    if (r < 0)
        return r;
    answer_free(top->answer);
    top->answer = TAKE(*totals);
    set_columns(top, top->answer);
    row_list_release(&top->by_total);
    for (size_t i = 0; i < top->answer->rows.count; i++)
        row_list_add(&top->by_total, row_ref(top->answer->rows.items[i]));
    return top->by_total.error;
}

int rows_update(struct top *top, bool with_totals, struct question *questions)
{
    const struct answer *groups = questions[ASK_TOP_CAUSES].answer;
    int r = with_totals ? take_totals(top, &questions[ASK_LIST_TOTALS].answer) : 0;

    if (r >= 0 && questions[ASK_LIST_RATES].answer)
        r = add_rates(top, questions[ASK_LIST_RATES].answer);
    if (r >= 0 && groups)
        r = copy_top_causes(&top->answer->rows, &groups->rows, FIELD_CAUSE, FIELD_CALLER);
    if (r >= 0 && top->level->has_stacks && !top->level->view)
        add_paths(&top->answer->rows);
    return r;
}
