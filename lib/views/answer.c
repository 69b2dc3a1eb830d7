#include "views/answer.h"

#include "query/report.h"
#include "query/values.h"

#include <errno.h>

int query_regroup(const struct query *query, const char *by, struct query **out)
{
    AUTO(query_free) struct query *copy = NULL;
    int r = query_copy(query, &copy);

    if (r < 0)
        return r;
    query_unset(copy, "per");
    query_unset(copy, "limit");
    r = query_set(copy, "by", by, NULL);
    if (r >= 0)
        *out = TAKE(copy);
    return r;
}

int query_set_limit(struct query *query, size_t limit)
{
    char text[24];

    snprintf(text, sizeof(text), "%zu", limit);
    return query_set(query, "limit", text, NULL);
}

int answer_new(struct profile *profile, const struct query *query, const char *columns, json_t **out)
{
    AUTO(query_free) struct query *coarse = NULL;
    AUTO(report_free) struct report *report = NULL;
    AUTO(json_decref) json_t *answer = NULL;
    int r = query_regroup(query, "mode", &coarse);

    if (r >= 0)
        r = report_new(profile, coarse, &report);
    if (r < 0)
        return r;
    answer = report_summary_json(report);
    if (json_object_set_new(answer, "rows", json_array()) < 0)
        return -ENOMEM;
    answer_set_columns(answer, columns);
    answer_limit(answer, query, 0);
    *out = TAKE(answer);
    return 0;
}

void answer_set_columns(json_t *answer, const char *columns)
{
    json_t *names = json_array();

    while (*columns) {
        size_t length = strcspn(columns, ",");

        json_array_append_new(names, json_stringn(columns, length));
        columns += length + (columns[length] == ',');
    }
    json_object_set_new(answer, "columns", names);
}

void answer_add_note(json_t *answer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    json_array_append_new(json_object_get(answer, "notes"), json_vsprintf(format, arguments));
    va_end(arguments);
}

void answer_add_extra(json_t *answer, json_t *extra)
{
    json_array_extend(json_object_get(answer, "notes"), json_object_get(extra, "notes"));
    json_object_update_missing(answer, extra);
}

size_t answer_limit(json_t *answer, const struct query *query, size_t count)
{
    json_object_set_new(answer, "row_count", json_count(count));
    return MIN(count, query_limit(query) ?: count);
}

int answer_add_row(json_t *answer, json_t *row)
{
    return json_array_append_new(json_object_get(answer, "rows"), row) < 0 ? -ENOMEM : 0;
}

json_t *answer_caveats(json_t *answer)
{
    json_int_t lost = json_integer_value(json_object_get(json_object_get(answer, "totals"), "lost"));
    json_t *caveats = json_array();

    if (lost > 0)
        json_array_append_new(caveats, json_sprintf("%llu events were lost before they could be counted, and "
                                                    "are in no row",
                                                    (unsigned long long)lost));
    json_array_extend(caveats, json_object_get(answer, "notes"));
    return caveats;
}
